#pragma once

#include <string>
#include <vector>

namespace strata::cli {

/// The whole command line, less the program's name. Returns the exit status.
int run_command_line(const std::vector<std::string>& words);

/// `RunOptions::program`, for a host of the command line to set.
extern std::vector<std::string> job_program;

} // namespace strata::cli
