// Yosinski's transfer test, from the losses of its networks, wherever they were trained.
#pragma once

#include <strata/findings/scores.hpp>

namespace strata {

/// Positive numbers of the networks that took over as many layers: a list for each donor task, with
/// one for each replicate.
using Strata = std::vector<std::vector<double>>;

/// The selffers' and the transfers' results at one layer. The errors may be empty. So may the
/// losses, and then the ratio is that of the errors.
struct GraftResults {
  Strata selffer_losses, transfer_losses, selffer_errors, transfer_errors;

  /// The fewest of any donor task.
  std::size_t replicates() const;
};

/// The mean of positive numbers that may spread over orders of magnitude, with a 95% interval.
Reading skewed_mean(const Strata& strata);

/// 1 means no harm, so unlike a similarity it has limits of its own.
inline constexpr LayerLimits transfer_limits{.general_under = 3, .specific_over = 10};

/// For the outline. It leaves `layers` to the caller.
void outline_transfer(const LayerLimits& limits, LayerScores& scores);
/// Fills the table, from the results at each of `scores.layers`. If `may_judge`, there is a
/// verdict.
void score_transfer(const std::vector<GraftResults>& results, bool may_judge, LayerScores& scores);

} // namespace strata
