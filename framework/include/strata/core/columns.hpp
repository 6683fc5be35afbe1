#pragma once

// The SDK's one door to Armadillo, which is slow to compile.
#define ARMA_DONT_USE_WRAPPER
#define ARMA_DONT_USE_OPENMP
#define ARMA_WARN_LEVEL 0
#include <armadillo>

#include <strata/core/batch.hpp>
#include <strata/core/products.hpp>

#include <span>

namespace strata {

/// A tall matrix, kept in blocks of points as the SDK's own products want it.
template <class T> class Columns {
public:
  Columns() = default;
  /// All zeros.
  Columns(std::size_t points, std::size_t columns);
  explicit Columns(const arma::mat& matrix);

  std::size_t points() const { return points_; }
  std::size_t size() const { return columns_; }
  arma::mat matrix() const;

  /// This × `mixture`, computed in this precision and kept in `Kept`.
  template <class Kept> Columns<Kept> times(const arma::Mat<T>& mixture) const;
  template <class Kept> Columns<Kept> times(double factor) const;
  /// Takes each column's mean from it.
  void centre();
  /// Each point's sum of squares.
  arma::vec point_squares() const;
  /// Thisᵀ × `other`.
  arma::mat products(const Columns& other) const;
  /// Thisᵀ × `values`, which has one for each point.
  arma::Col<T> products(const arma::Col<T>& values) const;

  static constexpr std::size_t block_size = 256;
  std::size_t blocks() const;
  /// For filling it: a row for each column, with `block_size` points.
  Tile<T> block(std::size_t index);
  std::size_t block_points(std::size_t block) const;
  /// One column's values in a block.
  std::span<const T> run(std::size_t block, std::size_t column) const {
    return {&data_[offset(block, column)], block_points(block)};
  }

private:
  template <class> friend class Columns;
  std::size_t offset(std::size_t block, std::size_t column) const;

  std::size_t points_ = 0, columns_ = 0;
  AlignedVector<T> data_;
};

} // namespace strata
