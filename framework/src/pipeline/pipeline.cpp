#include "pipeline/pipeline.hpp"
#include "pipeline/axis_file.hpp"
#include "pipeline/extends.hpp"
#include "pipeline/interpolation.hpp"
#include "pipeline/stage_reader.hpp"

#include <boost/tokenizer.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace strata {
namespace {

void check_kinds(StageSpec& stage, const std::vector<StageSpec>& stages, Diagnostics& diagnostics) {
  for (const Reference& reference : stage.references) {
    for (const auto& target : reference.targets) {
      for (const Plugin* maker : stages[target.stage].plugins) {
        for (const Plugin* user : stage.plugins) {
          const InputSlot* slot = user->input(reference.input);
          if (slot != nullptr && !slot->accepts(maker->entry->output)) {
            stage.is_sound = false;
            diagnostics.add(
                reference.location, ErrorCode::type_mismatch,
                fmt::format("`{}` takes a value of the kind '{}', but the stage '{}' ({}) "
                            "makes one of the kind '{}'.",
                            slot->name, name_of(*slot->kind), stages[target.stage].name,
                            maker->name(), name_of(maker->entry->output)),
                {{"expected", name_of(*slot->kind)}, {"value", name_of(maker->entry->output)}});
          }
        }
      }
    }
  }
}

/// Loads its plugins, without which it is not known what a replaced stage inherits.
std::unique_ptr<const Node> settled(Node document, const std::filesystem::path& file,
                                    Registry& registry, Diagnostics& diagnostics) {
  const Node* list = document.find("plugins");
  for (const Node& item : list != nullptr ? list->items() : std::span<const Node>()) {
    try {
      if (item.text() == nullptr) {
        throw Error(
            ErrorCode::type_mismatch,
            "`plugins` lists paths of libraries, of Python files or of folders, in quotes.");
      }
      registry.load(folder_of(item.location, file) / *item.text());
    } catch (const Error& error) {
      diagnostics.add(item.location, error);
    }
  }
  read_axis_files(document, file, diagnostics);
  settle_stages(document, registry, diagnostics);
  return std::make_unique<Node>(std::move(document));
}

} // namespace

SourceLocation StageSpec::locate(const std::string& path, std::optional<std::size_t> offset) const {
  const Node* found = node;
  for (const std::string& part : boost::tokenizer(path, boost::char_separator(".[]"))) {
    const Node* next = found->find(part);
    for (std::size_t i = 0; found->type == Node::Type::list && i < found->children.size(); ++i) {
      next = std::to_string(i) == part ? &found->children[i] : next;
    }
    if (next == nullptr) {
      break;
    }
    found = next;
  }
  if (found == node) {
    return node->key_location;
  }
  return offset && found->text() != nullptr
             ? locate_offset(found->location, *found->text(), *offset)
             : found->location;
}

Diagnostic StageSpec::make_diagnostic(const ParameterError& error) const {
  return {.code = error.code,
          .message = error.what(),
          .fields = error.fields,
          .stage = name,
          .key = error.key,
          .location = locate(error.key, error.offset)};
}

const Plugin& StageSpec::plugin(const Registry& registry, const Axes& axes,
                                const Assignment& at) const {
  return plugins.size() == 1 ? **plugins.begin() : registry.get(get_plugin_name(axes, at));
}

std::string StageSpec::get_plugin_name(const Axes& axes, const Assignment& assignment) const {
  return to_text(to_cell(interpolate(node->find("use")->scalar, axes, assignment)));
}

std::string StageSpec::plugin_names() const {
  std::set<std::string> names;
  for (const Plugin* each : plugins) {
    names.insert(each->name());
  }
  return fmt::to_string(fmt::join(names, ", "));
}

Pipeline::Pipeline(std::filesystem::path path, Node parsed, Registry& registry,
                   Diagnostics& diagnostics, const std::vector<std::string>& wanted)
    : file(std::move(path)), document(settled(std::move(parsed), file, registry, diagnostics)),
      title(file.stem().string()), axes(*document, diagnostics),
      slurm(SlurmSettings::read(document->find("slurm"), diagnostics)) {
  if (const Node* given = document->find("extends")) {
    diagnostics.add(given->location, ErrorCode::conflicting_keys,
                    "Only a pipeline's file can say what it `extends`.");
  }
  document->check_keys({"extends", "title", "plugins", "axes", "stage", "slurm"}, "A pipeline",
                       diagnostics);
  if (const Node* given = document->find("title"); given != nullptr && given->text() == nullptr) {
    diagnostics.add(given->location, ErrorCode::type_mismatch, "`title` is text in quotes.");
  } else if (given != nullptr) {
    title = *given->text();
  }
  const Node* tables = document->find("stage");
  if (tables == nullptr || !tables->is_table() || tables->children.empty()) {
    diagnostics.add((tables != nullptr ? tables : document.get())->location,
                    ErrorCode::missing_value, "A pipeline needs at least one [stage.NAME].");
    return;
  }
  if (axes.are_unsettled()) {
    return; // Every stage that uses such an axis would only repeat that fault.
  }
  std::map<std::string, std::size_t> indices;
  for (const Node& node : tables->children) {
    indices.emplace(node.key, indices.size());
  }
  std::vector<Diagnostics> diagnostics_by_stage(tables->children.size());
  for (const Node& node : tables->children) {
    stages.push_back(
        read_stage(node, indices, registry, axes, diagnostics_by_stage[stages.size()]));
  }
  link(diagnostics_by_stage);
  if (wanted.empty()) {
    axes.report_unused(diagnostics);
  } else {
    keep_only(wanted);
  }
  for (const std::size_t stage : order) {
    diagnostics.merge(std::move(diagnostics_by_stage[stage]));
  }
}

void Pipeline::keep_only(const std::vector<std::string>& wanted) {
  std::vector<std::size_t> named;
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    if (std::ranges::contains(wanted, stages[stage].name)) {
      named.push_back(stage);
    }
  }
  const std::vector<std::size_t> needed = graph.upstream(named);
  std::erase_if(order,
                [&](std::size_t stage) { return !std::ranges::binary_search(needed, stage); });
}

void Pipeline::link(std::vector<Diagnostics>& diagnostics_by_stage) {
  graph = Dag(stages.size());
  for (std::size_t i = 0; i < stages.size(); ++i) {
    std::vector<std::size_t> inputs;
    for (const Reference& reference : stages[i].references) {
      std::ranges::transform(reference.targets, std::back_inserter(inputs),
                             &Reference::Target::stage);
    }
    graph.depend(i, inputs);
    check_kinds(stages[i], stages, diagnostics_by_stage[i]);
  }
  for (const auto& group : graph.components()) {
    order.insert(order.end(), group.begin(), group.end());
    if (group.size() == 1 && !std::ranges::contains(graph.inputs(group[0]), group[0])) {
      continue;
    }
    std::vector<std::string> names;
    for (const std::size_t member : group) {
      stages[member].is_sound = false;
      names.push_back(stages[member].name);
    }
    const auto& references = stages[group[0]].references;
    const auto closing = std::ranges::find_if(references, [&](const Reference& reference) {
      return std::ranges::find_first_of(reference.targets, group, {}, &Reference::Target::stage) !=
             reference.targets.end();
    });
    Diagnostics& diagnostics = diagnostics_by_stage[group[0]];
    diagnostics.add(closing->location, ErrorCode::dependency_cycle,
                    fmt::format("This input makes a cycle, through '{}'. A stage cannot "
                                "depend on itself.",
                                fmt::join(names, "', '")));
  }
}

} // namespace strata
