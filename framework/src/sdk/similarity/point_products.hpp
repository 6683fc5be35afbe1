#pragma once

#include "sdk/similarity/large_buffer.hpp"
#include "sdk/similarity/rounded_points.hpp"

#include <strata/similarity/algebra.hpp>

namespace strata {

/// Makes the dot products of all pairs of points, up to the diagonal, block by block.
template <class T> class PointProducts {
public:
  /// Of these points × neurons.
  explicit PointProducts(const arma::mat& values);
  /// Of the layer less its means, at a scale near 1. Throws Error if it is constant or not finite.
  /// A large layer of 16-bit floats is multiplied as `RoundedPoints`.
  explicit PointProducts(const Layer& layer);

  /// Gets the products of `point` with the points from `first` on. None of them comes after it.
  using Visit = std::function<void(std::size_t point, std::size_t first, std::span<const T>)>;

  /// Bands of points may be visited at once. Each point's runs come in rising order.
  std::size_t bands() const;
  void visit_band(std::size_t band, const Visit& visit) const;

private:
  PointProducts(std::size_t points, std::size_t neurons);
  void round_points();
  std::size_t panels() const;
  std::size_t panel_points(std::size_t panel) const;
  std::size_t offset(std::size_t panel, std::size_t neuron) const;
  void multiply_block(std::size_t row_band, std::size_t column_band, T* block) const;

  std::size_t points_, neurons_;
  LargeBuffer<T> values_; ///< Panel by panel of points, and in each a row for each neuron.
  std::optional<RoundedPoints> rounded_;
};

} // namespace strata
