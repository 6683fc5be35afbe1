#pragma once

#include <vector>

namespace strata::slurm {

/// Divides tasks, given by their estimated seconds, among at most `most` jobs of even length, with
/// about `length` seconds in each where that is enough. Returns each job's indices into `seconds`.
std::vector<std::vector<std::size_t>> batches(const std::vector<double>& seconds, double length,
                                              std::size_t most);

} // namespace strata::slurm
