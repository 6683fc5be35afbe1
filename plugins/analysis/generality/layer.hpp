#pragma once

#include "design.hpp"

#include <strata/findings/statistics.hpp>

namespace generality {

/// One layer's similarities ρ, and their summaries. docs/methods.md defines them.
class LayerStudy {
public:
  /// For a distance, the drop is its rise.
  LayerStudy(const Design& design, bool is_distance);

  void set(std::size_t a, std::size_t b, double rho) { rho_[a * design_.networks() + b] = rho; }
  void set_untrained(std::size_t network, double rho) { untrained_[network] = rho; }

  Jackknifed self() const;
  /// At a place in the design's `distances`.
  Jackknifed at_distance(std::size_t distance) const;
  Jackknifed reproducibility() const;
  Jackknifed specificity() const;
  Jackknifed drop() const;
  /// ρ with the layer's own untrained form, over ρ_0. For a distance it is the other way up.
  Jackknifed untrained_likeness() const;
  /// The chance of so large a drop if the task made no difference. Networks change places only
  /// within their replicate, unless they `are_independent`.
  std::optional<double> p_value(bool are_independent) const;

private:
  struct Mean;
  struct Means;
  using Statistic = std::function<std::optional<double>(const Means&)>;

  /// Adds the pairs that have a network of this replicate, or all pairs.
  Means sums(std::optional<std::size_t> replicate) const;
  Jackknifed jackknife(const Statistic& statistic) const;
  /// If `networks[i]` stood in the design's place i.
  std::optional<double> drop_with(const std::vector<std::size_t>& networks) const;

  const Design& design_;
  bool is_distance_;
  std::vector<double> rho_, untrained_; ///< NaN where a network lacks the layer.
};

/// The fewest replicates with which a p-value can be small enough to claim one of so many layers.
std::size_t replicates_needed(std::size_t tasks, std::size_t layers, bool are_independent);

} // namespace generality
