#include "cli/program.hpp"
#include "cli/command.hpp"
#include "cli/json_output.hpp"
#include "runner/machine.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace strata::cli {
namespace {

std::string overview() {
  std::string text = "strata tells what each layer of a neural network has learned.\n\n";
  for (const Command& command : commands()) {
    text +=
        fmt::format("  strata {:<26} {}\n", command.name + " " + command.usage, command.summary);
  }
  return text +
         "\n`strata COMMAND --help` has a command's options, and `strata --version` the version.\n";
}

int dispatch(std::vector<std::string> words) {
  if (!words.empty() && words[0] == "--version") {
    fmt::print("strata {}\n", STRATA_VERSION);
    return done;
  }
  if (words.size() == 2 && words[0] == "help") {
    words = {words[1], "--help"};
  }
  if (words.empty() || words[0] == "help" || words[0] == "--help" || words[0] == "-h") {
    fmt::print(words.empty() ? stderr : stdout, "{}", overview());
    return words.empty() ? bad_usage : done;
  }
  const auto command = std::ranges::find(commands(), words[0], &Command::name);
  if (command == commands().end()) {
    std::vector<std::string> names(commands().size());
    std::ranges::transform(commands(), names.begin(), &Command::name);
    Error error = make_unknown_name_error(fmt::format("There is no command '{}'.", words[0]),
                                          words[0].ends_with(".toml") ? "run" : words[0], names);
    error.fields["name"] = words[0];
    throw Error(error);
  }
  const Arguments arguments = command->parse({words.begin() + 1, words.end()});
  if (arguments.has("help")) {
    fmt::print("{}", command->help());
    return done;
  }
  return command->run(arguments);
}

/// Returns the exit status.
int try_command(const std::vector<std::string>& words) {
  try {
    prepare_kernels();
    return dispatch(words);
  } catch (const std::exception& error) {
    const std::vector<Diagnostic> diagnostics = to_diagnostics(error);
    std::fputs(printable(format_diagnostics(diagnostics), "\n").c_str(), stderr);
    // The error may be in the arguments themselves, so this does not rely on parsing them.
    if (std::ranges::contains(words, "--json")) {
      std::fputs(format_diagnostics_json(diagnostics).c_str(), stdout);
    }
  }
  return bad_usage;
}

} // namespace

std::vector<std::string> job_program;

int run_command_line(const std::vector<std::string>& words) {
  const int status = try_command(words);
  // Short output waits in a buffer, so a full disk shows only now.
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    std::fputs("error: Standard output could not be written. Is its disk full?\n", stderr);
    return task_failed;
  }
  return status;
}

} // namespace strata::cli
