#pragma once

#include <strata/core/repeats.hpp>
#include <strata/similarity/comparison.hpp>

namespace strata {

/// With fewer inputs, the spread of their halves says little.
inline constexpr std::size_t fewest_inputs_to_draw = 10;

/// The structure of the inputs that resamples and permutations must preserve.
struct SamplingDesign {
  InputGroups units; ///< The repeats of one input are one unit.
  /// Two units are exchangeable only if they have the same length in each of these.
  std::vector<std::shared_ptr<const Mask>> masks;
};

SamplingDesign infer_sampling_design(const Gathered<Activations>& a,
                                     const Gathered<Activations>& b);

/// Random selections of a layer's points, in which those of one unit stay together. Each depends
/// only on its index and on the design, so all layers and all measures get the same.
class Draws {
public:
  /// `design` includes the inputs of which a sample has left no point in `layer`.
  Draws(Layer layer, const SamplingDesign& design);

  /// The points of half of the units. A bootstrap with repeats would make a point its own
  /// neighbour, and bring back the products with itself that a debiased measure leaves out.
  Selection half(std::size_t index) const;
  /// Permutes the units within each stratum: those with equal lengths, token positions and numbers
  /// of repeats.
  Selection permutation(std::size_t index) const;
  /// Replaces each unit by another of its stratum or, if it is alone there, of the nearest length.
  /// Tokens keep their positions, so that what layers share by position alone counts as chance.
  Selection shuffle() const;

  /// The number of units that share their stratum with another.
  std::size_t count_exchangeable_units() const;

private:
  /// Indices of runs.
  using Stratum = std::vector<std::size_t>;

  std::span<const std::size_t> get_run(std::size_t run) const;
  std::size_t get_position(std::size_t point) const;
  /// Gives each run of `stratum` the points of the run at the same index of `order`.
  void apply_order(const Stratum& stratum, const std::vector<std::size_t>& order,
                   std::vector<std::size_t>& selection) const;
  /// Gives each point the one at the same position in the next run of `cycle` that has one.
  void apply_cycle(const Stratum& cycle, std::vector<std::size_t>& selection) const;

  Layer layer_;
  std::size_t unit_count_;
  std::vector<std::size_t> unit_of_point_;
  /// The points, ordered so that each unit's are one run, and each run's offset, with the end.
  std::vector<std::size_t> run_points_, run_offsets_;
  std::vector<Stratum> strata_; ///< By ascending length.
};

/// For each statistic, the chance that the most extreme of them all would be as extreme as it is
/// (Westfall and Young). Each has its observed value and then one for each permutation, and is put
/// in units of its own spread. More is more extreme.
std::vector<double> corrected_p_values(const std::vector<std::vector<double>>& statistics);

} // namespace strata
