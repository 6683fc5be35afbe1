#include "cli/json_output.hpp"
#include "cli/pipeline_options.hpp"

#include <strata/core/words.hpp>

#include <fmt/format.h>

namespace strata::cli {
namespace {

int check(const Arguments& arguments) {
  const OpenPipeline opened(arguments);
  const std::size_t stages = opened.plan.instances.size();
  if (arguments.has("json")) {
    fmt::print("{}", format_check_json(opened));
  } else {
    fmt::print("The pipeline is sound: {}, {}.\n", counted(stages, "stage"),
               counted(opened.plan.tasks.size(), "task"));
  }
  return done;
}

} // namespace

Command check_command() {
  return {"check", "FILE", "Find every fault in a pipeline, without running it.",
          1,       1,      {set_option, json_option},
          check};
}

} // namespace strata::cli
