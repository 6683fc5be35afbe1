#pragma once

#include <strata/findings/plotting.hpp>

#include <array>

namespace agreement {

/// Both methods' scores of one thing.
using Scores = std::array<double, 2>;

/// Spearman's. Empty where either side is constant.
std::optional<double> rank_correlation(const std::vector<Scores>& points);

/// Each case's scores of one layer, such as at each width or distance. Some may be missing.
using Cases = std::vector<std::optional<Scores>>;

/// The mean over these layers of the rank correlation across cases, which depth cannot explain. Its
/// 95% interval takes the cases as independent, and needs five.
strata::Reading correlation_within(const std::vector<Cases>& layers);

} // namespace agreement
