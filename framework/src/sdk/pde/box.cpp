#include "sdk/pde/box.hpp"

namespace strata {

Box make_bounding_box(const Domain& domain) {
  Box box{.dimension_count = domain.get_dimension_count()};
  for (std::size_t axis = 0; axis < box.dimension_count; ++axis) {
    box.low[axis] = domain.get_coordinates()[axis].low;
    box.high[axis] = domain.get_coordinates()[axis].high;
  }
  return box;
}

bool Box::contains(const Position& position) const {
  for (std::size_t axis = 0; axis < dimension_count; ++axis) {
    if (position[axis] < low[axis] || position[axis] > high[axis]) {
      return false;
    }
  }
  return true;
}

Box Box::compute_hull(const Box& other) const {
  Box hull = *this;
  for (std::size_t axis = 0; axis < dimension_count; ++axis) {
    hull.low[axis] = std::min(low[axis], other.low[axis]);
    hull.high[axis] = std::max(high[axis], other.high[axis]);
  }
  return hull;
}

std::array<Box, 2> Box::split(std::size_t axis, double coordinate) const {
  std::array parts{*this, *this};
  parts[0].high[axis] = coordinate;
  parts[1].low[axis] = coordinate;
  return parts;
}

Box Box::make_slice(std::size_t axis, double coordinate) const {
  Box slice = *this;
  slice.low[axis] = coordinate;
  slice.high[axis] = coordinate;
  return slice;
}

arma::mat Box::to_local(const arma::mat& positions) const {
  arma::mat local(positions.n_rows, dimension_count);
  for (std::size_t axis = 0; axis < dimension_count; ++axis) {
    local.col(axis) = (positions.col(axis) - get_midpoint(axis)) / (get_length(axis) / 2);
  }
  return local;
}

arma::mat Box::to_global(const arma::mat& local) const {
  arma::mat positions(local.n_rows, dimension_count);
  for (std::size_t axis = 0; axis < dimension_count; ++axis) {
    positions.col(axis) = get_midpoint(axis) + local.col(axis) * (get_length(axis) / 2);
  }
  return positions;
}

Position get_position(const arma::mat& positions, std::size_t point_index) {
  Position position{};
  for (std::size_t axis = 0; axis < positions.n_cols; ++axis) {
    position[axis] = positions.at(point_index, axis);
  }
  return position;
}

arma::mat to_matrix(const std::vector<Position>& positions, std::size_t dimension_count) {
  arma::mat matrix(positions.size(), dimension_count);
  for (std::size_t point = 0; point < positions.size(); ++point) {
    for (std::size_t axis = 0; axis < dimension_count; ++axis) {
      matrix.at(point, axis) = positions[point][axis];
    }
  }
  return matrix;
}

Batch to_batch(const arma::mat& positions, const arma::mat& data) {
  return {.points = positions.n_rows,
          .inputs = {positions.begin(), positions.end()},
          .data = {data.begin(), data.end()}};
}

} // namespace strata
