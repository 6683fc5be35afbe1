#include "cli/pipeline_options.hpp"

#include <fmt/format.h>

#include <strata/core/words.hpp>

namespace strata::cli {
namespace {

int graph(const Arguments& arguments) {
  const OpenPipeline opened(arguments);
  const Plan& plan = opened.plan;
  fmt::print("digraph pipeline {{\n  node [shape=box];\n");
  for (const std::size_t index : plan.pipeline.order) {
    const StageSpec& stage = plan.pipeline.stages[index];
    const std::size_t tasks = plan.instances[index].size();
    fmt::print("  \"{0}\" [label=\"{0}\\n{1}\\n{2}\"];\n", stage.name, stage.plugin_names(),
               counted(tasks, "task"));
    for (const Reference& reference : stage.references) {
      for (const auto& target : reference.targets) {
        fmt::print("  \"{}\" -> \"{}\" [label=\"{}\"];\n", plan.name(target.stage), stage.name,
                   reference.input);
      }
    }
  }
  fmt::print("}}\n");
  return done;
}

} // namespace

Command graph_command() {
  return {"graph", "FILE", "Print the stages as a Graphviz graph.", 1, 1, {set_option}, graph};
}

} // namespace strata::cli
