#include <strata/core/task.hpp>
#include <strata/core/words.hpp>

#include <fmt/format.h>

#include <span>

namespace strata {

namespace {

using Group = std::vector<const TaskCaveat*>;

/// Faults that have one cure go together, and controls of one stage. Groups keep their order.
std::vector<Group> grouped(const std::vector<TaskCaveat>& caveats) {
  std::map<std::tuple<bool, std::string, std::string>, std::size_t> places;
  std::vector<Group> groups;
  for (const TaskCaveat& each : caveats) {
    const Caveat& caveat = each.caveat;
    const auto key = caveat.is_control ? std::tuple(true, each.stage, caveat.cause)
                                       : std::tuple(false, std::string(), caveat.hint);
    const std::size_t place = places.try_emplace(key, groups.size()).first->second;
    groups.resize(places.size());
    groups[place].push_back(&each);
  }
  return groups;
}

/// "Also in doubt: 4 more tasks of 'trained'."
std::string count_by_stage(std::span<const TaskCaveat* const> faults) {
  std::map<std::string, std::size_t> counts;
  for (const TaskCaveat* each : faults) {
    ++counts[each->stage];
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [stage, count] : counts) {
    parts.push_back(fmt::format("{} of '{}'", counted(count, "more task"), stage));
  }
  return fmt::format("Also in doubt: {}.", listed(parts));
}

} // namespace

std::vector<std::string> describe(const std::vector<TaskCaveat>& caveats) {
  constexpr std::size_t most_listed = 3;
  std::vector<std::string> sentences;
  for (const Group& group : grouped(caveats)) {
    const TaskCaveat& first = *group.front();
    if (first.caveat.is_control) {
      sentences.push_back(fmt::format("'{}' is a control: {}.", first.stage, first.caveat.cause));
      continue;
    }
    const std::size_t shown = std::min(group.size(), most_listed);
    for (const TaskCaveat* each : std::span(group).first(shown)) {
      const std::string labels = to_text(each->labels);
      sentences.push_back(fmt::format("'{}'{}{} is {}.", each->stage, labels.empty() ? "" : " at ",
                                      labels, each->caveat.cause));
    }
    if (shown < group.size()) {
      sentences.push_back(count_by_stage(std::span(group).subspan(shown)));
    }
    if (!first.caveat.hint.empty()) {
      sentences.push_back(first.caveat.hint);
    }
  }
  return sentences;
}

} // namespace strata
