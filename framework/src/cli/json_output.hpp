// What the commands print with --json. docs/running.md describes the format.
#pragma once

#include "engine/engine.hpp"

namespace strata::cli {

/// Returns the JSON of a run that failed or finished. It has the paths and the tables only if the
/// results were written, to `output_directory`. The summary in `result` must be `detailed`.
std::string format_run_json(const RunResult& result, const std::vector<std::string>& notes,
                            const std::filesystem::path& output_directory);

/// Returns the JSON of a valid `study`: its numbers of stages and tasks, and its notes.
std::string format_check_json(const Study& study);

/// Returns the JSON of a command that failed with `diagnostics`.
std::string format_diagnostics_json(const std::vector<Diagnostic>& diagnostics);

} // namespace strata::cli
