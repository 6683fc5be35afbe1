// Evaluates splines. Their constructors are in spline_construction.cpp.
#include "sdk/expression/spline.hpp"

#include <algorithm>
#include <cmath>

namespace strata {

Spline::Axis::BasisValues Spline::Axis::evaluate_basis(double coordinate,
                                                       std::size_t derivative_order) const {
  if (std::isnan(coordinate)) {
    return {.values = {NAN}};
  }
  if (derivative_order >= order ||
      (derivative_order > 0 && (coordinate < lower_limit || coordinate > upper_limit))) {
    return {};
  }
  coordinate = std::clamp(coordinate, lower_limit, upper_limit);
  const auto last_cell = static_cast<double>(cells.size() - 1);
  auto index = static_cast<std::size_t>(
      std::clamp((coordinate - nodes[0]) * cells_per_unit, 0.0, last_cell));
  if (coordinate < nodes[index] || coordinate > nodes[index + 1]) { // The grid is uneven.
    index = std::upper_bound(nodes.begin() + 1, nodes.end() - 1, coordinate) - nodes.begin() - 1;
  }
  // Entry [k][p] is the factor of x^(p − k) in the kth derivative of x^p.
  static constexpr std::array<std::array<double, order>, order> factors{
      {{1, 1, 1, 1}, {0, 1, 2, 3}, {0, 0, 2, 6}, {0, 0, 0, 6}}};
  const double distance = coordinate - nodes[index];
  BasisValues basis{.first_index = cells[index].first_index};
  for (std::size_t power = order; power-- > derivative_order;) {
    for (std::size_t i = 0; i < order; ++i) {
      basis.values[i] = basis.values[i] * distance + factors[derivative_order][power] *
                                                         cells[index].taylor_coefficients[power][i];
    }
  }
  return basis;
}

template <std::size_t AxisCount>
double Spline::contract_coefficients(std::size_t outer_index,
                                     const Axis::BasisValues* bases) const {
  const std::size_t first =
      outer_index * axes[axes.size() - AxisCount].get_basis_size() + bases->first_index;
  double total = 0;
  for (std::size_t i = 0; i < Axis::order; ++i) {
    if constexpr (AxisCount == 1) {
      total += bases->values[i] * coefficients_[first + i];
    } else {
      total += bases->values[i] * contract_coefficients<AxisCount - 1>(first + i, bases + 1);
    }
  }
  return total;
}

template <class T>
void Spline::evaluate(const Derivative& derivative,
                      const std::array<const T*, max_argument_count>& arguments,
                      std::span<T> values) const {
  const auto evaluate_all = [&]<std::size_t AxisCount> {
    for (std::size_t point = 0; point < values.size(); ++point) {
      std::array<Axis::BasisValues, AxisCount> bases;
      for (std::size_t axis = 0; axis < AxisCount; ++axis) {
        bases[axis] = axes[axis].evaluate_basis(arguments[axis][point], derivative[axis]);
      }
      values[point] = static_cast<T>(contract_coefficients<AxisCount>(0, bases.data()));
    }
  };
  if (axes.size() == 1) {
    evaluate_all.template operator()<1>();
  } else if (axes.size() == 2) {
    evaluate_all.template operator()<2>();
  } else {
    evaluate_all.template operator()<3>();
  }
}

template void Spline::evaluate(const Derivative&,
                               const std::array<const float*, max_argument_count>&,
                               std::span<float>) const;
template void Spline::evaluate(const Derivative&,
                               const std::array<const double*, max_argument_count>&,
                               std::span<double>) const;

double Spline::evaluate_at(const Point& point, const Derivative& derivative) const {
  double value = 0;
  evaluate<double>(derivative, {point.data(), &point[1], &point[2]}, {&value, 1});
  return value;
}

std::pair<double, double> Spline::bound_coefficients(const Point& low, const Point& high) const {
  // Absent axes come first, with one coefficient each.
  std::array<std::size_t, max_argument_count> first{};
  std::array<std::size_t, max_argument_count> end{1, 1, 1};
  std::array<std::size_t, max_argument_count> sizes{1, 1, 1};
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    const std::size_t index = max_argument_count - axes.size() + axis;
    first[index] = axes[axis].evaluate_basis(low[axis], 0).first_index;
    end[index] = axes[axis].evaluate_basis(high[axis], 0).first_index + Axis::order;
    sizes[index] = axes[axis].get_basis_size();
  }
  std::pair bounds{HUGE_VAL, -HUGE_VAL};
  for (std::size_t i = first[0]; i < end[0]; ++i) {
    for (std::size_t j = first[1]; j < end[1]; ++j) {
      const auto [minimum, maximum] = std::ranges::minmax(
          std::span(coefficients_)
              .subspan((i * sizes[1] + j) * sizes[2] + first[2], end[2] - first[2]));
      bounds = {std::min(bounds.first, minimum), std::max(bounds.second, maximum)};
    }
  }
  return bounds;
}

std::vector<double> Spline::compute_squared_distances(const Point& origin) const {
  std::vector<double> squares(scattered_points_.size());
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    const double inverse_range = 1 / (axes[axis].nodes.back() - axes[axis].nodes.front());
    for (std::size_t i = 0; i < squares.size(); ++i) {
      squares[i] += std::pow(inverse_range * (scattered_points_[i][axis] - origin[axis]), 2);
    }
  }
  return squares;
}

bool Spline::covers(const Point& point) const {
  if (scattered_points_.empty()) {
    // Cell-centred data end half a cell before the boundary, and periodic data a whole cell.
    constexpr double max_extrapolation_fraction = 0.1;
    constexpr double relative_tolerance = 1e-4;
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      const std::vector<double>& nodes = axes[axis].nodes;
      const double range = nodes.back() - nodes.front();
      const double low =
          std::max(axes[axis].lower_limit, nodes.front() - max_extrapolation_fraction * range);
      const double high =
          std::min(axes[axis].upper_limit, nodes.back() + max_extrapolation_fraction * range);
      if (point[axis] < low - relative_tolerance * range ||
          point[axis] > high + relative_tolerance * range) {
        return false;
      }
    }
    return true;
  }
  // Compare the distance to the nearest point with the local spacing, since meshes are often
  // graded.
  constexpr std::size_t neighbour_count = 12;
  constexpr double max_relative_distance = 1.5;
  const std::vector<double> distances = compute_squared_distances(point);
  const auto nearest = std::ranges::min_element(distances);
  std::vector<double> spacings =
      compute_squared_distances(scattered_points_[nearest - distances.begin()]);
  const auto spacing =
      spacings.begin() + std::min<std::ptrdiff_t>(neighbour_count, std::ssize(distances) - 1);
  std::ranges::nth_element(spacings, spacing);
  return *nearest <= max_relative_distance * max_relative_distance * *spacing;
}

} // namespace strata
