#pragma once

#include "sdk/similarity/matrix.hpp"

namespace strata {

/// Adds a row to the table `pairs` for each entry of `matrices`, with its interval and p-value.
void write_pairs(const std::vector<SimilarityMatrix>& matrices, DrawCounts draws, Pairs& findings);

} // namespace strata
