#include <strata/findings/plotting.hpp>
#include <strata/reports/document.hpp>

#include <fmt/format.h>

#include <set>

namespace strata {

Conclusions conclude(const std::vector<Labelled<Value>>& items,
                     const std::function<std::vector<TaskCaveat>(const Value&)>& caveats_of) {
  Conclusions conclusions;
  std::vector<TaskCaveat> faults;
  std::vector<TaskCaveat> controls;
  std::set<std::string> seen;
  std::size_t withheld = 0;
  const auto names = brief_names(items);
  for (const auto& item : items) {
    const auto& value = item.value;
    const std::vector<TaskCaveat> caveats = caveats_of(*value);
    for (const TaskCaveat& each : caveats) {
      if (seen.insert(each.stage + ' ' + to_text(each.labels)).second) {
        (each.caveat.is_control ? controls : faults).push_back(each);
      }
    }
    const std::string& where = names[&item - items.data()];
    if (caveats.empty()) {
      for (const std::string& verdict : value->content.verdicts) {
        conclusions.verdicts.push_back(where.empty() ? verdict
                                                     : fmt::format("{}: {}", where, verdict));
      }
    } else if (value->kind() == Kind::findings) {
      ++withheld;
    }
  }
  conclusions.controls = describe(controls);
  conclusions.faults = describe(faults);
  if (withheld > 0 && !faults.empty()) {
    conclusions.faults.insert(
        conclusions.faults.begin(),
        withheld == items.size()
            ? "No verdict, since this rests on tasks that are in doubt."
            : fmt::format("No verdict for {} of {} tasks, which rest on others that are in doubt.",
                          withheld, items.size()));
  }
  return conclusions;
}

} // namespace strata
