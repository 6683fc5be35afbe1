#include "sdk/solvers/random_feature/sine_features.hpp"

#include <strata/core/assert.hpp>

#include <numbers>

namespace strata::random_feature {
namespace {

/// The sine and the cosine of the phase π/4.
constexpr double phase_sine = std::numbers::sqrt2 / 2;

} // namespace

SineFeatures::SineFeatures(std::size_t dimension_count, std::vector<double> frequencies)
    : dimension_count_(dimension_count), frequencies_(std::move(frequencies)), recurrences_(1) {
  STRATA_ASSERT(!frequencies_.empty());
  add_features(0, get_degree(), 0);
  wave_vectors_.zeros(recurrences_.size(), dimension_count_);
  for (std::size_t index = 1; index < recurrences_.size(); ++index) {
    const Recurrence& recurrence = recurrences_[index];
    wave_vectors_.row(index) = wave_vectors_.row(recurrence.parent_index);
    wave_vectors_(index, recurrence.axis) = frequencies_[recurrence.frequency_index];
  }
}

// The order is that of nested loops over the axes, with the last axis innermost.
void SineFeatures::add_features(std::size_t axis, std::size_t remaining_degree,
                                std::size_t parent_index) {
  if (axis == dimension_count_) {
    return;
  }
  add_features(axis + 1, remaining_degree, parent_index);
  for (std::size_t index = 1; index <= remaining_degree; ++index) {
    recurrences_.push_back({.parent_index = parent_index, .axis = axis, .frequency_index = index});
    add_features(axis + 1, remaining_degree - index, recurrences_.size() - 1);
  }
}

// With frequencies Δ apart, each of the n + 2 waves that follow degree n leaves an error of about
// 2·(Δ/4)ⁿ⁺¹ in a slowly varying function.
std::vector<double> SineFeatures::choose_frequencies(std::size_t degree, double error_floor) {
  const auto n = static_cast<double>(degree);
  const double spacing = 4 * std::pow(error_floor / (2 * (n + 2)), 1 / (n + 1));
  std::vector<double> frequencies{0};
  while (frequencies.size() <= degree) {
    const double last = frequencies.back();
    frequencies.push_back(last > 0 ? -last : spacing - last);
  }
  return frequencies;
}

std::size_t SineFeatures::count_features(std::size_t dimension_count, std::size_t degree) {
  std::size_t count = 1;
  for (std::size_t i = 1; i <= dimension_count; ++i) {
    count = count * (degree + i) / i;
  }
  return count;
}

// With the angle addition formulas, only each axis's own frequencies need a sine and a cosine.
SineFeatures::Values SineFeatures::evaluate(const arma::mat& local_positions) const {
  std::vector<Values> axis_values(dimension_count_);
  for (std::size_t axis = 0; axis < dimension_count_; ++axis) {
    const arma::mat angles = local_positions.col(axis) * arma::rowvec(frequencies_);
    axis_values[axis] = {arma::sin(angles), arma::cos(angles)};
  }
  const std::size_t point_count = local_positions.n_rows;
  Values values{arma::mat(point_count, size(), arma::fill::none),
                arma::mat(point_count, size(), arma::fill::none)};
  values.sines.col(0).fill(phase_sine);
  values.cosines.col(0).fill(phase_sine);
  for (std::size_t index = 1; index < size(); ++index) {
    const auto& [parent_index, axis, frequency_index] = recurrences_[index];
    const double* parent_sine = values.sines.colptr(parent_index);
    const double* parent_cosine = values.cosines.colptr(parent_index);
    const double* axis_sine = axis_values[axis].sines.colptr(frequency_index);
    const double* axis_cosine = axis_values[axis].cosines.colptr(frequency_index);
    double* __restrict sine = values.sines.colptr(index);
    double* __restrict cosine = values.cosines.colptr(index);
    for (std::size_t p = 0; p < point_count; ++p) {
      sine[p] = parent_sine[p] * axis_cosine[p] + parent_cosine[p] * axis_sine[p];
      cosine[p] = parent_cosine[p] * axis_cosine[p] - parent_sine[p] * axis_sine[p];
    }
  }
  return values;
}

const arma::mat& SineFeatures::select_sines_or_cosines(const Values& values,
                                                       const Derivative& derivative) {
  return order(derivative) % 2 == 0 ? values.sines : values.cosines;
}

arma::vec SineFeatures::compute_derivative_factors(const Derivative& derivative,
                                                   const Box& box) const {
  const double sign = order(derivative) % 4 < 2 ? 1 : -1;
  arma::vec factors(size(), arma::fill::value(sign));
  for (std::size_t axis = 0; axis < dimension_count_; ++axis) {
    for (int i = 0; i < derivative[axis]; ++i) {
      factors %= wave_vectors_.col(axis) * (2 / box.get_length(axis));
    }
  }
  return factors;
}

double SineFeatures::compute_constant_weight(double value) {
  return value / phase_sine;
}

} // namespace strata::random_feature
