#include "pipeline/planner.hpp"
#include "pipeline/extends.hpp"
#include "pipeline/interpolation.hpp"
#include "pipeline/stage_uses.hpp"

#include <strata/core/file_or_name.hpp>
#include <strata/networks/problem.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace strata {
namespace {

/// Returns the error for which `parameter` rejects `value`, or nothing if it accepts it.
std::optional<Error> find_value_error(const Parameter& parameter, const Setting& value) {
  try {
    parameter.checked(value);
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  }
}

bool has_default_file(const Parameter& parameter) {
  const Setting& value = parameter.default_value;
  return parameter.type == Parameter::Type::file && !value.empty() &&
         value != Setting{std::string()} && value != Setting{Setting::List()};
}

bool names_files(const Parameter& parameter, const Setting& value,
                 const std::filesystem::path& folder) {
  if (is_file_or_name(parameter)) {
    std::error_code ignored;
    return is_regular_file(folder / text_of(value), ignored);
  }
  return parameter.type == Parameter::Type::file;
}

/// Of one of `Parameter::files_by_name`.
Setting& path_in(Setting& entry) {
  auto* keys = std::get_if<Setting::Map>(&entry.value);
  return keys != nullptr ? std::ranges::find(*keys, "file", &Setting::Member::key)->value : entry;
}

Setting without_path(Setting entry) {
  path_in(entry) = {std::string()};
  return entry;
}

bool has_own_substance(const PlannedTask& task) {
  return task.value->substance() != task.value->id();
}

/// What stands for a task in the ids of those that use it.
std::string substance_of(const PlannedTask& task) {
  return has_own_substance(task) ? fmt::format("{:016x}", task.value->substance()) : task.id.hex();
}

Digest work_key_of(const PlannedTask& task, const std::string& inputs_work_keys) {

  const auto* problem = dynamic_cast<const Problem*>(task.value.get());
  if (problem != nullptr && has_own_substance(task)) {
    return Digest::of(fmt::format("{} {} {} {}", substance_of(task), problem->input.size(),
                                  problem->outputs.size(), task.plugin->work_code.hex()));
  }
  if (task.stage->scores_apart() || task.value->kind() == Kind::network) {
    const bool is_training = task.stage->scores_apart() && problem == nullptr;
    const Digest& code = is_training ? task.plugin->work_code : task.plugin->code;
    return Digest::of("work " + task.id.hex() + code.hex() + inputs_work_keys);
  }
  return task.key;
}

std::vector<std::size_t> control_inputs(const StageSpec& stage, const Plugin& plugin,
                                        const Combination& combination) {
  std::set<std::size_t> controls;
  std::set<std::size_t> others;
  for (std::size_t i = 0; i < stage.references.size(); ++i) {
    auto& tasks = plugin.input(stage.references[i].input)->expects_control ? controls : others;
    for (const Offer* offer : combination.inputs[i]) {
      tasks.insert(offer->task);
    }
  }
  std::vector<std::size_t> only_controls;
  std::ranges::set_difference(controls, others, std::back_inserter(only_controls));
  return only_controls;
}

/// Of the stages that a reference names by an axis. It is empty unless each has one.
std::string titles_of(const Reference& reference, const Pipeline& pipeline) {
  std::vector<std::string> titles;
  for (const auto& target : reference.targets) {
    if (const std::string& title = pipeline.stages[target.stage].title;
        !std::ranges::contains(titles, title)) {
      titles.push_back(title);
    }
  }
  return std::ranges::contains(titles, "") ? "" : fmt::to_string(fmt::join(titles, "; "));
}

} // namespace

void Planner::add_stage(std::size_t index) {
  const StageSpec& stage = plan_.pipeline.stages[index];
  const auto has_no_values = [&](const Axis& axis) { return axis.values.empty(); };
  if (!stage.is_sound || std::ranges::any_of(plan_.pipeline.axes.all(), has_no_values) ||
      std::ranges::any_of(plan_.pipeline.graph.inputs(index),
                          [&](std::size_t input) { return plan_.instances[input].empty(); })) {
    return check_parameters_alone(stage);
  }
  const std::size_t before = diagnostics_.count();
  const Expansion expansion(plan_.pipeline, stage, plan_.instances, diagnostics_);
  if (plan_.tasks.size() + expansion.combinations.size() > most_tasks) {
    return diagnostics_.add(stage.node->key_location, ErrorCode::limit_exceeded,
                            fmt::format("A pipeline has at most {} tasks.", most_tasks),
                            {{"limit", std::to_string(most_tasks)}});
  }
  if (expansion.combinations.empty()) {
    return check_parameters_alone(stage);
  }
  plan_.stage_axes[index] = axes_in(expansion.combinations);
  for (const Combination& combination : expansion.combinations) {
    add_instance(index, expansion, combination);
  }
  if (diagnostics_.count() > before) {
    plan_.instances[index].clear();
  }
}

/// Without its inputs it is not known which axis values reach a stage. So a parameter is faulty
/// only if it is so at both ends of its axes.
void Planner::check_parameters_alone(const StageSpec& stage) {
  const Axes& axes = plan_.pipeline.axes;
  Assignment first = axes.none();
  Assignment last = first;
  for (const std::size_t axis : stage.own_axes) {
    if (axes.all()[axis].values.empty()) {
      return;
    }
    first[axis] = 0;
    last[axis] = static_cast<std::int32_t>(axes.all()[axis].values.size() - 1);
  }
  for (const Plugin* plugin : stage.plugins) {
    for (const auto& [name, given] : stage.parameters) {
      const Parameter* parameter = plugin->parameter(name);
      if (parameter != nullptr && find_value_error(*parameter, interpolate(given, axes, last))) {
        if (const auto error = find_value_error(*parameter, interpolate(given, axes, first))) {
          diagnostics_.add(stage.make_diagnostic({name, *error}));
        }
      }
    }
  }
}

/// Makes the paths absolute, and returns the hashes of the files in their place. A plugin's default
/// may lie in the working folder instead of the pipeline's, or nowhere: the plugin may do without.
Setting Planner::watch_files(Setting& paths, const std::filesystem::path& folder, bool is_default,
                             PlannedTask& task) {
  if (auto* list = std::get_if<Setting::List>(&paths.value)) {
    Setting::List digests;
    for (Setting& path : *list) {
      digests.push_back(watch_files(path, folder, is_default, task));
    }
    return {digests};
  }
  if (auto* named = std::get_if<Setting::Map>(&paths.value)) {
    Setting::Map digests = *named;
    for (auto&& [entry, digest] : std::views::zip(*named, digests)) {
      digest.value = {Setting::List{watch_files(path_in(entry.value), folder, is_default, task),
                                    without_path(entry.value)}};
    }
    return {digests};
  }
  const std::string given = *paths.as<std::string>();
  if (is_default && given.empty()) {
    return paths;
  }
  auto path = std::filesystem::absolute(folder / given);
  if (std::error_code ignored; is_default && !exists(path, ignored)) {
    path = std::filesystem::absolute(given);
  }
  paths = {path.string()};
  if (!file_of_path_.contains(path)) {
    plan_.files.emplace_back(path, is_default);
    file_of_path_[path] = plan_.files.size() - 1;
  }
  task.files.push_back(file_of_path_[path]);
  const std::optional<Digest>& digest = plan_.files[task.files.back()].digest();
  return {digest ? digest->hex() : "absent"};
}

void Planner::set_parameters(const StageSpec& stage, const Assignment& at, PlannedTask& task,
                             Identity& identity) {
  std::map<std::string, std::string> texts;
  const auto choose = [&](const Parameter& parameter, Setting value, bool is_default) {
    const auto folder = folder_of(stage.locate(parameter.name), plan_.pipeline.file);
    texts[parameter.name] =
        to_toml(names_files(parameter, value, folder) ? watch_files(value, folder, is_default, task)
                                                      : value);
    task.parameters.push_back({parameter.name, std::move(value)});
  };
  for (const auto& [name, given] : stage.parameters) {
    try {
      const Parameter& parameter = *task.plugin->parameter(name);
      Setting value = parameter.checked(interpolate(given, plan_.pipeline.axes, at));
      if (value != parameter.default_value) {
        choose(parameter, std::move(value), false);
      }
    } catch (const Error& error) {
      diagnostics_.add(stage.make_diagnostic({name, error}));
    }
  }
  for (const Parameter& parameter : task.plugin->schema.parameters) {
    if (has_default_file(parameter) && !texts.contains(parameter.name)) {
      choose(parameter, parameter.default_value, true);
    }
  }
  for (const auto& [name, text] : texts) {
    std::string& part = task.plugin->parameter(name)->is_in_id ? identity.id : identity.key;
    part += fmt::format("{}={}\n", name, text);
  }
}

Inputs Planner::inputs(const StageSpec& stage, const Expansion& expansion,
                       const Combination& combination, Identity& identity) {
  Inputs given;
  std::map<std::string, Identity> by_input;
  for (std::size_t i = 0; i < stage.references.size(); ++i) {
    const Reference& reference = stage.references[i];

    auto& [id, key, work_key] = by_input[reference.input];
    Gathered<Value>& source = given[reference.input].emplace_back();
    for (const Offer* offer : combination.inputs[i]) {
      const PlannedTask& input = plan_.tasks[offer->task];

      source.items.push_back(
          {plan_.pipeline.axes.labels(expansion.gathered[i], offer->at), input.value});
      id += fingerprint(source.items.back().labels) + substance_of(input);
      work_key += input.work_key.hex();
      key += input.key.hex();
    }
    if (stage.is_report) {
      std::vector<std::string> names;
      names.reserve(reference.targets.size());
      for (const auto& target : reference.targets) {
        names.push_back(plan_.name(target.stage));
      }
      source.stage = fmt::to_string(fmt::join(names, ", "));
      if (reference.targets.size() == 1) {
        const StageSpec& shown = plan_.pipeline.stages[reference.targets.front().stage];
        source.title = shown.title;
        source.note = shown.note;
      } else {
        source.title = titles_of(reference, plan_.pipeline);
      }
      key += to_toml({source.note});
    }
    id += ';';
    key += source.stage + ';';
  }
  for (const auto& [name, part] : by_input) {
    identity.id += fmt::format("{}@{}\n", name, part.id);
    identity.key += part.key;
    identity.work_key += part.work_key;
  }
  return given;
}

/// A report shows the title, and tells of every stage behind it in their order.
std::string Planner::report_context(std::size_t stage) const {
  std::string text = to_toml({plan_.pipeline.title});
  for (const std::size_t source :
       plan_.pipeline.graph.upstream(plan_.pipeline.graph.inputs(stage))) {
    text += told_of(plan_, source);
  }
  return text;
}

void Planner::add_instance(std::size_t index, const Expansion& expansion,
                           const Combination& combination) {
  const StageSpec& stage = plan_.pipeline.stages[index];
  const Plugin& plugin = stage.plugin(registry_, plan_.pipeline.axes, combination.at);
  const std::size_t before = diagnostics_.count();
  Identity identity{plugin.name() + '\n', stage.is_report ? report_context(index) : ""};
  PlannedTask task{&plugin};
  set_parameters(stage, combination.at, task, identity);
  const Inputs given = inputs(stage, expansion, combination, identity);
  if (diagnostics_.count() > before) {
    return;
  }
  task.id = Digest::of(identity.id);
  const Digest key = task.key = Digest::of(task.id.hex() + plugin.code.hex() + identity.key);
  if (!task_of_key_.contains(key)) {
    try {
      task.stage = configure(plugin, task.parameters, given);
      task.value = task.stage->make_outline(task.id.words[0]);
    } catch (const ParameterError& error) {
      return diagnostics_.add(stage.make_diagnostic(error));
    } catch (...) {
      const Error error = capture_current_error();
      return diagnostics_.add(stage.node->key_location,
                              Error(error, fmt::format("{}: {}", plugin.name(), error.what())));
    }
    check_outline(stage, *task.value);
    if (task.value->methods.empty()) {
      task.value->methods = plain_methods(task, stage);
    }
    task.stage_index = index;
    task.instance = plan_.instances[index].size();
    task.work_key = work_key_of(task, identity.work_key);
    task.control_inputs = control_inputs(stage, plugin, combination);
    std::vector<std::size_t> needs;
    for (const auto& group : combination.inputs) {
      std::ranges::transform(group, std::back_inserter(needs), &Offer::task);
    }
    plan_.graph.depend(plan_.tasks.size(), needs);
    task_of_key_[key] = plan_.tasks.size();
    plan_.tasks.push_back(std::move(task));
  }
  plan_.instances[index].push_back({combination.at, task_of_key_[key]});
}

void Planner::check_outline(const StageSpec& stage, const Value& value) {
  for (const Table& table : value.content.tables) {
    for (const Axis& axis : plan_.pipeline.axes.all()) {
      if (const auto column = table.find(axis.name); column && *column >= table.label_columns) {
        diagnostics_.add(axis.location, ErrorCode::duplicate_name,
                         fmt::format("The axis '{}' is named like a column of the table "
                                     "{}/{}.csv. Give the axis another name.",
                                     axis.name, stage.name, table.name),
                         {{"name", axis.name}});
      }
    }
  }
  if (const auto* report = dynamic_cast<const Report*>(&value)) {
    const std::string& file = report->main_file;
    if (!report_files_.insert(file).second) {
      diagnostics_.add(stage.node->key_location, ErrorCode::duplicate_name,
                       fmt::format("Another reporter writes {} too. Give one of "
                                   "them another `name`.",
                                   file),
                       {{"file", file}});
    }
  }
}

} // namespace strata
