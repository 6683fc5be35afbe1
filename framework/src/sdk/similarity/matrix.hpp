#pragma once

#include "sdk/similarity/draws.hpp"

namespace strata {

/// One layer of one network on a side.
struct Member {
  const Labels* labels;
  Layer layer;
  std::size_t network;
};

/// "layer 2 at seed=1"
std::string place_of(const Member& member);

/// How many draws of the inputs each pair is compared on, besides the inputs as they are.
struct DrawCounts {
  std::size_t resamples = 0, permutations = 0;
  bool has_chance = false;

  std::size_t total() const { return resamples + permutations + (has_chance ? 1 : 0); }
};

struct SimilarityMatrix {
  std::vector<Member> a, b;
  std::optional<Cell> layer; ///< Absent if it holds all layers.
  /// A row for each member of a. The value is NaN if either layer is constant.
  std::vector<Similarity> entries;
  /// For each entry: its value on each resample, on each permutation, and then by chance.
  std::vector<double> drawn;
};

struct MatrixJob {
  const Comparison& measure;
  bool against_itself;
  SamplingDesign design; ///< Empty if there are no draws.
  DrawCounts draws;
  std::string cure_for_few_points; ///< A sentence to add to that fault, or nothing.
  std::function<void(double)> progress;
};

/// Preparing a layer takes room for this many more, for a moment.
inline constexpr std::size_t working_layers = 2;
/// One of each side.
inline constexpr std::size_t fewest_prepared_layers = 2;

/// The memory that a layer takes while it is compared, with what draws make of it.
double bytes_in_use(const Comparison& measure, const Layer& layer, const DrawCounts& draws);

/// Fills it block by block, so that only some of its members are prepared at a time. A pair's
/// values do not depend on the blocks.
void fill_matrix(SimilarityMatrix& matrix, const MatrixJob& job, Task& task);

} // namespace strata
