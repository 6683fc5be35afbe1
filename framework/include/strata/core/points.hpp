#pragma once

#include <strata/core/batch.hpp>
#include <strata/core/figure.hpp>

#include <span>

namespace strata {

struct Coordinate {
  std::string name;
  double low = 0, high = 1;
};

std::vector<std::string> names_of(const std::vector<Coordinate>& coordinates);
/// "x = 0.5, y = 1"
std::string describe(const std::vector<Coordinate>& coordinates, const Batch& batch,
                     std::size_t point);

/// Where a network is sampled.
struct Points {
  /// Equally spaced along the first `axes` coordinates, both ends included.
  struct Grid {
    std::size_t side = 0, axes = 0;
    std::vector<std::size_t> cells; ///< Of each point, with the first coordinate running fastest.
  };

  std::vector<Coordinate> coordinates; ///< Empty if the inputs are not coordinates.
  Batch batch;
  std::optional<Grid> grid;

  bool is_drawable() const { return grid && grid->axes <= 2; }
};

/// Draws one value for each point of a drawable grid: a line over one axis, a heat map over two.
/// A grid with more than `most_side` points a side is resampled to that.
Panel draw(const Points& points, std::span<const double> values, const std::string& label,
           std::size_t most_side = 50);

} // namespace strata
