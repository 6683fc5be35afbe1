#pragma once

#include <strata/core/columns.hpp>
#include <strata/pde/domain.hpp>

namespace strata {

/// An axis-aligned box. Its local coordinates run from −1 at `low` to 1 at `high`.
struct Box {
  std::size_t dimension_count = 0;
  Position low{}, high{};

  double get_length(std::size_t axis) const { return high[axis] - low[axis]; }
  double get_midpoint(std::size_t axis) const { return (low[axis] + high[axis]) / 2; }
  /// Returns whether `position` lies in the closed box.
  bool contains(const Position& position) const;
  /// Returns the smallest box that contains this box and `other`.
  Box compute_hull(const Box& other) const;
  /// Returns the parts of the box below and above `coordinate` along `axis`.
  std::array<Box, 2> split(std::size_t axis, double coordinate) const;
  /// Returns the cross-section at `coordinate`, which has length 0 along `axis`.
  Box make_slice(std::size_t axis, double coordinate) const;

  /// Maps `positions` (points × coordinates) to local coordinates.
  arma::mat to_local(const arma::mat& positions) const;
  /// Maps `local` coordinates (points × coordinates) to positions in the domain.
  arma::mat to_global(const arma::mat& local) const;
};

/// Returns the box of the coordinate ranges of `domain`.
Box make_bounding_box(const Domain& domain);

/// Returns row `point_index` of `positions` (points × coordinates).
Position get_position(const arma::mat& positions, std::size_t point_index);
/// Returns the first `dimension_count` coordinates of `positions` as points × coordinates.
arma::mat to_matrix(const std::vector<Position>& positions, std::size_t dimension_count);
/// Returns a batch of `positions` and `data`. Both have a row for each point; `data` may be empty.
Batch to_batch(const arma::mat& positions, const arma::mat& data = {});

} // namespace strata
