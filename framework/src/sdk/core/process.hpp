#pragma once

#include <string>
#include <vector>

namespace strata {

struct Finished {
  int status;
  std::string output, errors;
};

/// Runs a program by its full path or from PATH, without a shell. Throws Error if there is no such
/// program. `variables`, each NAME=VALUE, are added to its environment.
Finished run_program(const std::string& name, const std::vector<std::string>& arguments,
                     const std::string& input = "", std::vector<std::string> variables = {});

/// Replaces this process by `command`, a program and its arguments. Returns only on failure, with
/// `errno` set.
void replace_process(std::vector<std::string> command);

} // namespace strata
