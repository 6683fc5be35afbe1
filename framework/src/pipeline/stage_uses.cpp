#include "pipeline/stage_uses.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace strata {
namespace {

/// A report is passed on, and is the same wherever the study lies, so it has no folders.
void cut_folders(Setting& setting) {
  if (auto* list = std::get_if<Setting::List>(&setting.value)) {
    std::ranges::for_each(*list, cut_folders);
  } else if (auto* map = std::get_if<Setting::Map>(&setting.value)) {
    std::ranges::for_each(*map, cut_folders, &Setting::Member::value);
  } else if (const auto* text = setting.as<std::string>();
             text != nullptr && text->starts_with('/')) {
    setting = {std::filesystem::path(*text).filename().string()};
  }
}

/// In the schema's order, with the defaults.
Setting::Map resolved(const PlannedTask& task) {
  Setting::Map all;
  all.reserve(task.plugin->schema.parameters.size());
  for (const Parameter& parameter : task.plugin->schema.parameters) {
    const auto given = std::ranges::find(task.parameters, parameter.name, &Setting::Member::key);
    all.push_back(
        {parameter.name, given != task.parameters.end() ? given->value : parameter.default_value});
    if (!task.files.empty()) {
      cut_folders(all.back().value);
    }
  }
  return all;
}

} // namespace

std::string fingerprint(const Labels& labels) {
  std::string text;
  for (const Label& label : labels) {
    const std::string value = to_text(label.value);
    text += fmt::format("{}={}:{}:{},", label.column, label.value.index(), value.size(), value);
  }
  return text;
}

std::vector<StageUse> stages_behind(const Plan& plan, std::size_t task) {
  const Pipeline& pipeline = plan.pipeline;
  const auto tasks = plan.graph.upstream(plan.graph.inputs(task));
  const auto stages = pipeline.graph.upstream(pipeline.graph.inputs(plan.tasks[task].stage_index));
  // Of the orders in which each follows its inputs, the nearest to the file's.
  std::vector<StageUse> uses;
  std::set<std::size_t> seen;
  const std::function<void(std::size_t)> add = [&](std::size_t stage) {
    if (!seen.insert(stage).second) {
      return;
    }
    std::vector<std::size_t> inputs = pipeline.graph.inputs(stage);
    std::ranges::sort(inputs);
    std::ranges::for_each(inputs, add);
    StageUse use{plan.name(stage), pipeline.stages[stage].title};
    for (const Instance& instance : plan.instances[stage]) {
      if (std::ranges::binary_search(tasks, instance.task)) {
        const PlannedTask& each = plan.tasks[instance.task];
        use.tasks.push_back(
            {plan.labels(stage, instance), each.plugin->name(), resolved(each), each.value});
      }
    }
    if (!use.tasks.empty()) {
      uses.push_back(std::move(use));
    }
  };
  // What was studied comes before how.
  for (const bool wants_problems : {true, false}) {
    for (const std::size_t stage : stages) {
      const Kind kind = plan.tasks[plan.instances[stage].front().task].value->kind();
      if ((kind == Kind::problem) == wants_problems) {
        add(stage);
      }
    }
  }
  return uses;
}

std::string told_of(const Plan& plan, std::size_t stage) {
  std::string text = to_toml({plan.name(stage)}) + to_toml({plan.pipeline.stages[stage].title});
  for (const Instance& instance : plan.instances[stage]) {
    text += fingerprint(plan.labels(stage, instance));
    if (const PlannedTask& task = plan.tasks[instance.task]; !task.files.empty()) {
      text += to_toml({resolved(task)});
    }
  }
  return text;
}

std::vector<std::string> plain_methods(const PlannedTask& task, const StageSpec& stage) {
  // Of many parameters, only those that the stage gives are worth a paragraph's room.
  constexpr std::size_t few = 5;
  const auto& all = task.plugin->schema.parameters;
  std::vector<std::string> settings;
  for (const Parameter& parameter : all) {
    if (std::ranges::contains(stage.parameters, parameter.name, &Setting::Member::key) ||
        (all.size() <= few && !parameter.default_value.empty() && !parameter.is_list)) {
      settings.push_back(fmt::format("`{0}` = {{{0}}}", parameter.name));
    }
  }
  std::vector<std::string> sentences{fmt::format(
      "{} `{}`: {}", task.value->kind() == Kind::problem ? "The problem was" : "A step was",
      task.plugin->name(), task.plugin->entry->summary)};
  if (!settings.empty()) {
    sentences.push_back(
        fmt::format("`{}` had {}.", task.plugin->name(), fmt::join(settings, "; ")));
  }
  return sentences;
}

} // namespace strata
