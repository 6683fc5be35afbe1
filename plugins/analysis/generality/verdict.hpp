#pragma once

#include <strata/findings/scores.hpp>

namespace generality {

using namespace strata;

/// What a verdict needs to know of one layer.
struct Evidence {
  Jackknifed drop;
  std::optional<double> p;
  Reading untrained_likeness;

  /// It is shown to be as like its untrained form as like other seeds.
  bool is_unchanged() const;
  /// Returns the layer's class by its drop. A layer that training may have left unchanged is not
  /// general.
  LayerClass classify(const LayerLimits& limits) const;
};

/// One or two sentences, each of which holds at 95%. `needed` is the fewest seeds for any p-value
/// to count.
std::string verdict(const LayerScores& scores, const std::vector<Evidence>& layers,
                    const LayerOrder& order, std::size_t replicates, std::size_t needed,
                    bool is_distance);

} // namespace generality
