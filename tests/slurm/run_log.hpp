// Counts events in the log of a run on Slurm. An interrupted run prints no JSON, so the log is the
// only evidence. slurm_test.cpp expects a nonzero result of each function, which pins its wording.
#pragma once

#include "support/workspace.hpp"

namespace strata::test {

inline std::size_t count_lost_jobs(const std::string& log) {
  return occurrences(log, "was lost (");
}

inline std::size_t count_submissions(const std::string& log) {
  return occurrences(log, "Submitted ");
}

} // namespace strata::test
