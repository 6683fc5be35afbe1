// What holds at 95%, of numbers that vary from replicate to replicate.
#pragma once

#include <strata/findings/plotting.hpp>

#include <cmath>

namespace strata {

/// The chance of a false claim that a sentence may run.
inline constexpr double significance = 0.05;
/// With fewer replicates there is no interval.
inline constexpr std::size_t fewest_replicates = 3;

/// How many standard errors a 95% interval reaches either way, by Student's t.
double reach_at(double degrees_of_freedom);
/// Holm's correction of p-values, for claims that are made together.
std::vector<double> corrected(const std::vector<double>& p_values);

/// A statistic, and the same without each replicate in turn. Pairs of networks are not independent,
/// and replicates are.
struct Jackknifed {
  std::optional<double> value;
  std::vector<double> parts; ///< Empty unless it is defined without every replicate.

  static Jackknifed mean_of(const std::vector<double>& values);

  double standard_error() const;
  /// With a 95% interval, if it has parts, which is kept within `possible`.
  Reading reading(Interval possible = {-HUGE_VAL, HUGE_VAL}) const;
};

/// Both must come from the same replicates, which pairs them.
Jackknifed operator-(const Jackknifed& a, const Jackknifed& b);
/// Fieller's 95% interval. Empty unless that of the denominator leaves out 0.
std::optional<Interval> ratio_interval(const Jackknifed& numerator, const Jackknifed& denominator);

/// Which layers have more of some quantity than which others, with all of those claims true at 95%.
class LayerOrder {
public:
  /// `order`, with a row for each pair: the `difference` of a less b, and its corrected `p`.
  static Table table();

  LayerOrder(std::vector<Cell> layers, std::vector<Jackknifed> quantities);

  void fill(Table& order, const std::string& method) const;
  /// Groups of layers' places, from the most down. Each layer is shown to have more than all in the
  /// later groups. It is empty if no two layers are told apart, and may leave some out.
  std::vector<std::vector<std::size_t>> tiers() const;

private:
  bool exceeds(std::size_t a, std::size_t b) const;

  std::vector<Cell> layers_;
  std::vector<Jackknifed> quantities_;
  std::vector<std::vector<std::optional<double>>> p_; ///< By both layers' places.
};

/// "layer 2", "layers 1, 2 and 4", "layers 1 to 9", or for many names "12 layers".
std::string name_layers(const std::vector<Cell>& layers);

} // namespace strata
