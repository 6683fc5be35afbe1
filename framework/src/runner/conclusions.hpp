#pragma once

#include "runner/run.hpp"

#include <strata/reporter.hpp>

namespace strata {

/// What may be said of a stage whose tasks have all ended.
Conclusions conclusions_of(const Run& run, std::size_t stage);
/// Returns the caveats that apply to the tasks of `stage`, once for each task of origin.
std::vector<TaskCaveat> collect_caveats(const Run& run, std::size_t stage);
/// Whether no stage of the run uses it, other than a reporter.
bool is_final(const Run& run, std::size_t stage);

} // namespace strata
