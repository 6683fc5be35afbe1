#pragma once

#include <strata/core/columns.hpp>

namespace neuron_match {

/// The largest sum of one entry from each column, no two in the same row. There are at least as
/// many rows as columns.
double best_assignment(const arma::mat& gains);

} // namespace neuron_match
