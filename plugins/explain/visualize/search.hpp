#pragma once

#include <strata/graphs/explainer.hpp>

namespace visualize {

/// Looks for a small graph on which a target scores highly.
struct Search {
  std::size_t vertices = 10;
  std::size_t steps = 500;
  double learning_rate = 0.05;

  /// Adam on a logit for every edge and feature. The model sees only their rounded values, and the
  /// gradient passes through the rounding unchanged. Returns the best graph that it came across.
  strata::Motif optimise(const strata::GraphTask& task, const std::vector<double>& feature_values,
                         strata::MotifScorer& scorer, const strata::Random& random) const;
};

/// What a feature is where it is on: the mean of its values that are not 0.
std::vector<double> values_when_on(const strata::GraphTask& task);

/// Deletes the edge whose loss leaves the highest score, for as long as that stays over `floor`,
/// and then the vertices that vertex 0 cannot reach.
strata::Motif shrink(strata::Motif motif, strata::MotifScorer& scorer, double floor);

/// Whether they differ only in the order of the vertices other than 0.
bool are_isomorphic(const strata::Motif& a, const strata::Motif& b);

} // namespace visualize
