#include "sdk/reports/summing_up.hpp"

#include <strata/core/words.hpp>
#include <strata/reports/wording.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace strata {
namespace {

using Tasks = std::vector<const StageUse::Instance*>;

/// More values, or more forms of a stage's sentence, than this are summed up.
constexpr std::size_t most_listed = 8;

bool is_number(const Setting& setting) {
  return setting.as<double>() != nullptr || setting.as<std::int64_t>() != nullptr;
}

double number_of(const Setting& setting) {
  const auto* real = setting.as<double>();
  return real != nullptr ? *real : static_cast<double>(*setting.as<std::int64_t>());
}

std::string value_text(const Setting& setting) {
  if (const auto* real = setting.as<double>()) {
    return fmt::to_string(*real);
  }
  std::vector<std::string> parts;
  if (const auto* list = setting.as<Setting::List>()) {
    std::ranges::transform(*list, std::back_inserter(parts), value_text);
    return parts.size() == 1 ? parts.front() : fmt::format("[{}]", fmt::join(parts, ", "));
  }
  if (const auto* map = setting.as<Setting::Map>()) {
    std::ranges::transform(*map, std::back_inserter(parts), [](const Setting::Member& each) {
      return fmt::format("{}: {}", each.key, value_text(each.value));
    });
    return fmt::format("({})", fmt::join(parts, ", "));
  }
  return setting.empty() ? "" : text_of(setting);
}

/// "0, 0.3 or 0.6", "1 to 20" or "0 to 1 (11 values)". Nothing if no task has the parameter.
std::optional<std::string> values_of(const Tasks& tasks, std::string_view name) {
  std::vector<std::string> texts;
  std::set<std::string> seen;
  std::vector<const Setting*> values;
  for (const StageUse::Instance* task : tasks) {
    const auto found = std::ranges::find(task->parameters, name, &Setting::Member::key);
    if (found != task->parameters.end() && seen.insert(value_text(found->value)).second) {
      texts.push_back(value_text(found->value));
      values.push_back(&found->value);
    }
  }
  if (texts.empty()) {
    return std::nullopt;
  }
  const bool are_numbers =
      std::ranges::all_of(values, [](const Setting* each) { return is_number(*each); });
  if (!are_numbers) {
    return texts.size() <= most_listed
               ? listed(texts, " or ")
               : fmt::format("{} and {} others", texts.front(), texts.size() - 1);
  }
  std::ranges::sort(values, {}, [](const Setting* each) { return number_of(*each); });
  std::ranges::transform(values, texts.begin(),
                         [](const Setting* each) { return value_text(*each); });
  const bool is_a_run = values.size() > 2 && values.front()->as<std::int64_t>() != nullptr &&
                        number_of(*values.back()) - number_of(*values.front()) + 1 ==
                            static_cast<double>(values.size());
  if (is_a_run) {
    return fmt::format("{} to {}", texts.front(), texts.back());
  }
  return texts.size() <= most_listed
             ? listed(texts, " or ")
             : fmt::format("{} to {} ({} values)", texts.front(), texts.back(), texts.size());
}

/// A plugin's sentence, in which each `{key}` has become that parameter's values.
struct Filled {
  std::string text;
  std::map<std::string, std::string> values;
};

Filled fill(const std::string& form, const Tasks& tasks) {
  Filled filled;
  std::size_t done = 0;
  for (std::size_t open = form.find('{'); open != std::string::npos;
       open = form.find('{', open + 1)) {
    const std::string name = form.substr(open + 1, form.find('}', open) - open - 1);
    if (const auto values = values_of(tasks, name)) {
      filled.text += form.substr(done, open - done) + *values;
      filled.values[name] = *values;
      done = std::min(open + name.size() + 2, form.size());
    }
  }
  filled.text += form.substr(done);
  return filled;
}

/// Says each thing once. Where a later stage does the same with other values, it tells only those.
class Paragraph {
public:
  void add(const StageUse& stage) {
    std::vector<std::string> forms;
    std::map<std::string, Tasks> users;
    for (const StageUse::Instance& task : stage.tasks) {
      for (const std::string& form : task.value->methods) {
        if (!form.empty() && !users.contains(form)) {
          forms.push_back(form);
        }
        users[form].push_back(&task);
      }
    }
    forms.resize(std::min(forms.size(), most_listed));
    std::vector<std::string> changes;
    std::size_t place_of_changes = 0;
    for (const std::string& form : forms) {
      const Filled filled = fill(form, users.at(form));
      const auto [first, is_new] = told_.try_emplace(form, filled);
      if (is_new) {
        sentences_.push_back(filled.text);
      }
      for (const auto& [name, values] : filled.values) {
        if (values != first->second.values[name]) {
          place_of_changes = changes.empty() ? sentences_.size() : place_of_changes;
          changes.push_back(fmt::format("{} {}", in_words(name), values));
        }
      }
    }
    if (!changes.empty()) {
      sentences_.insert(sentences_.begin() + static_cast<std::ptrdiff_t>(place_of_changes),
                        fmt::format("“{}” was the same, but with {}.",
                                    title_of(stage.name, stage.title), fmt::join(changes, "; ")));
    }
  }

  std::string text() const { return fmt::to_string(fmt::join(sentences_, " ")); }

private:
  std::vector<std::string> sentences_;
  std::map<std::string, Filled> told_;
};

void add_parameters(const StageUse& stage, Table& table) {
  std::map<std::string, Tasks> by_plugin;
  for (const StageUse::Instance& task : stage.tasks) {
    by_plugin[task.plugin].push_back(&task);
  }
  for (const auto& [plugin, tasks] : by_plugin) {
    std::vector<std::string> parts;
    for (const Setting::Member& parameter : tasks.front()->parameters) {
      const std::string values = values_of(tasks, parameter.key).value();
      if (!values.empty() && values != "[]") {
        parts.push_back(fmt::format("{} = {}", parameter.key, values));
      }
    }
    table.add({stage.name, plugin, std::ssize(tasks), fmt::to_string(fmt::join(parts, "; "))});
  }
}

} // namespace

void add_methods(const std::vector<StageUse>& stages, Document& document) {
  document.parameters = {"parameters", {"stage", "plugin", "tasks", "parameters"}};
  Paragraph paragraph;
  std::set<std::string> citations;
  for (const StageUse& stage : stages) {
    paragraph.add(stage);
    add_parameters(stage, document.parameters);
    for (const StageUse::Instance& task : stage.tasks) {
      citations.insert_range(task.value->citations);
    }
  }
  document.methods = paragraph.text();
  document.citations.assign_range(citations);
}

} // namespace strata
