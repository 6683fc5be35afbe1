#pragma once

#include "runner/record.hpp"

namespace strata {

/// The recorded stages outside a run whose results are not those that its pipeline would compute.
struct MismatchedStages {
  /// Their upstream results, their input files or their definitions have changed.
  std::set<std::string> outdated;
  /// They were run with other overrides, and are consistent with the results that they rest on.
  std::set<std::string> overridden;
};

/// Compares `record` with the plan of `run`, whose tasks must have ended.
MismatchedStages find_mismatched_stages(const Run& run, const Author& author, const Record& record);

} // namespace strata
