#include "engine/study.hpp"
#include "pipeline/extends.hpp"

namespace strata {

Study::Study(const std::filesystem::path& file, const std::vector<std::string>& stages,
             const std::vector<std::string>& overrides, Registry registry)
    : file(file), stages(stages), overrides(overrides), registry(std::move(registry)),
      plan(make_plan(file, read_document(file, overrides))), selected(plan.select(stages)) {
  gather_notes();
}

Study::Study(const std::string& name, const Node& document, const std::vector<std::string>& stages,
             Registry registry, const std::vector<std::string>& overrides)
    : stages(stages), overrides(overrides), registry(std::move(registry)),
      plan(make_plan(name, document)), selected(plan.select(stages)) {
  gather_notes();
}

void Study::gather_notes() {
  std::ranges::copy(registry.notes(), std::back_inserter(notes));
  std::set<std::string> told;
  for (const std::size_t index : selected) {
    const PlannedTask& task = plan.tasks[index];
    for (const std::string& note : task.value->notes) {
      if (told.insert(note).second) {
        notes.push_back("In '" + plan.name(task.stage_index) + "': " + note);
      }
    }
  }
}

// The whole pipeline is planned if it can be, so that shards agree on their shares whatever stages
// they are asked for.
Plan Study::make_plan(const std::filesystem::path& name, const Node& document) {
  try {
    return {name, document, registry};
  } catch (const BadPipeline&) {
    if (stages.empty()) {
      throw;
    }
  }
  notes.emplace_back("The pipeline has faults in parts that are not needed now. `strata check` "
                     "shows them.");
  return {name, document, registry, stages};
}

void Study::claim() {
  if (is_claimed_.exchange(true)) {
    throw Error("This study has been run, and its values are filled. Make a new one to run again.");
  }
}

std::filesystem::path Study::usual_results_folder() const {
  return "results" / plan.pipeline.file.stem();
}

} // namespace strata
