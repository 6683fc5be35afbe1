#include "cli/command.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

namespace strata::cli {
namespace {

int manual(const Arguments& /*arguments*/) {
  std::string page =
      ".TH STRATA 1 \"\" \"strata " STRATA_VERSION "\"\n"
      ".SH NAME\nstrata - tell what each layer of a neural network has learned\n"
      ".SH DESCRIPTION\nstrata runs pipelines: TOML files that chain plugins into a graph of "
      "tasks.\n"
      "The manual is in share/doc/strata, and examples in share/strata/pipelines.\n.SH COMMANDS\n";
  for (const Command& command : commands()) {
    page += fmt::format(".SS strata {} {}\n{}\n", command.name, command.usage, command.summary);
    for (const Option& option : command.options) {
      page +=
          fmt::format(".TP\n.B --{} {}\n{}\n", boost::replace_first_copy(option.name, ",", ", -"),
                      option.value, option.help);
    }
  }
  page += ".SH ENVIRONMENT\n.TP\n.B STRATA_PLUGIN_PATH\nMore folders of plugins, with colons "
          "between them.\n"
          ".TP\n.B STRATA_CACHE\nThe cache's folder.\n.TP\n.B STRATA_SIMD\nAn older instruction "
          "set to use, such as AVX2.\n"
          ".SH EXIT STATUS\n0 done, 1 a task or a check failed, 2 bad usage or a bad pipeline, 130 "
          "interrupted.\n";
  fmt::print("{}", boost::replace_all_copy(page, "-", "\\-"));
  return done;
}

} // namespace

Command manual_command() {
  return {"manual", "", "Print the man page.", 0, 0, {}, manual};
}

} // namespace strata::cli
