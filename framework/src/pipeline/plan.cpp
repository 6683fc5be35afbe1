#include "pipeline/plan.hpp"
#include "pipeline/planner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace strata {

Plan::Plan(const std::filesystem::path& file, Node document, Registry& registry,
           const std::vector<std::string>& wanted)
    : pipeline(file, std::move(document), registry, diagnostics_, wanted),
      instances(pipeline.stages.size()), stage_axes(instances.size()) {
  Planner planner(*this, registry, diagnostics_);
  for (const std::size_t stage : pipeline.order) {
    planner.add_stage(stage);
  }
  // Outlines are made from the files too, and a change may be what caused a fault.
  for (const WatchedFile& each : files) {
    each.require_unchanged();
  }
  diagnostics_.raise();
}

std::vector<std::size_t> Plan::select(const std::vector<std::string>& stage_names) const {
  if (stage_names.empty()) {
    std::vector<std::size_t> all(tasks.size());
    std::ranges::iota(all, 0);
    return all;
  }
  std::vector<std::string> known(pipeline.stages.size());
  std::ranges::transform(pipeline.stages, known.begin(), &StageSpec::name);
  std::vector<std::size_t> wanted;
  for (const std::string& name : stage_names) {
    const auto found = std::ranges::find(known, name);
    if (found == known.end()) {
      throw make_unknown_name_error(fmt::format("The pipeline has no stage '{}'.", name), name,
                                    known);
    }
    std::ranges::transform(instances[found - known.begin()], std::back_inserter(wanted),
                           &Instance::task);
  }
  return graph.upstream(wanted);
}

std::string Plan::describe(std::size_t task) const {
  const std::string at = to_text(labels(tasks[task]));
  return fmt::format("'{}' ({}){}{}", name(tasks[task].stage_index), tasks[task].plugin->name(),
                     at.empty() ? "" : " at ", at);
}

void Plan::require_unchanged_files(std::size_t task) const {
  if (files.empty()) {
    return;
  }
  // Views read on demand, and a model is a view of its problem. Other values are whole.
  const auto is_whole = [&](std::size_t each) {
    return each != task && !tasks[each].is_view() && tasks[each].value->kind() != Kind::model;
  };
  std::set<std::size_t> read;
  for (const std::size_t each : graph.upstream({task}, is_whole)) {
    if (!is_whole(each)) {
      read.insert(tasks[each].files.begin(), tasks[each].files.end());
    }
  }
  for (const std::size_t file : read) {
    files[file].require_unchanged();
  }
}

} // namespace strata
