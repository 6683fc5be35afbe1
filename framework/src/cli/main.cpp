#include "cli/program.hpp"
#include "plugin/build_tree.hpp"
#include "plugin/registry.hpp"
#include "sdk/core/process.hpp"

#include <strata/core/words.hpp>

#include <fmt/format.h>

#include <cerrno>
#include <cstring>

namespace strata {
namespace {

std::vector<std::string> words;

/// Replaces the process by `command`, followed by the original arguments. Returns only on failure.
void restart_with(std::vector<std::string> command) {
  command.append_range(words);
  replace_process(std::move(command));
}

/// The build may also replace libraries that this process has loaded, so the command restarts.
void build_and_restart(const std::vector<std::string>& plugin_names) {
  fmt::print(stderr, "Building {} on first use: {}.\n", counted(plugin_names.size(), "plugin"),
             listed(plugin_names));
  std::vector<std::string> command{get_build_script(), "strata_program"};
  command.append_range(plugin_names);
  command.insert(command.end(), {"--", install_prefix() / "bin/strata"});
  restart_with(command);
  throw Error(ErrorCode::unreadable_file,
              fmt::format("Cannot execute {}: {}.", command[0], std::strerror(errno)),
              {{"file", command[0]}});
}

/// Plugins are loaded before a command does anything, so it can start again within Python.
std::vector<Plugin> hand_over_to_python(const std::filesystem::path& script) {
  const char* chosen = std::getenv("STRATA_PYTHON");
  std::vector<std::string> command{chosen != nullptr ? chosen : "python3", "-P", "-m", "strata"};
  const Finished trial = run_program("env", {command[0], "-P", "-m", "strata", "--version"});
  if (trial.status == 0) {
    restart_with(command);
  }
  throw Error(ErrorCode::invalid_plugin,
              fmt::format("{} needs strata's Python package, which {} does not have. Install it "
                          "with pip, or name another Python in STRATA_PYTHON.",
                          script.filename().string(), command[0]),
              {{"file", script.string()}});
}

} // namespace
} // namespace strata

int main(int count, char** arguments) {
  strata::words.assign(arguments + 1, arguments + count);
  strata::set_script_loader(strata::hand_over_to_python);
  strata::set_plugin_builder(strata::build_and_restart);
  return strata::cli::run_command_line(strata::words);
}
