#include "cli/pipeline_options.hpp"

#include <fmt/format.h>

namespace strata::cli {

OpenPipeline::OpenPipeline(const Arguments& arguments)
    : Study(arguments.words[0], {arguments.words.begin() + 1, arguments.words.end()},
            arguments.all("set")),
      out(arguments.text("out")) {
  if (out.empty()) {
    out = usual_results_folder();
  }
  print_notes(notes);
}

void print_notes(const std::vector<std::string>& notes) {
  for (const std::string& note : notes) {
    fmt::print(stderr, "note: {}\n", printable(note));
  }
}

} // namespace strata::cli
