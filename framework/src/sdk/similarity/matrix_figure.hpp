#pragma once

#include "sdk/similarity/matrix.hpp"

namespace strata {

/// It draws the quantity that verdicts on these pairs quote.
Figure matrix_figure(const Pairs& pairs, const std::vector<SimilarityMatrix>& matrices);

} // namespace strata
