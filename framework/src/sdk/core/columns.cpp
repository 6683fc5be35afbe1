#include <strata/core/columns.hpp>
#include <strata/core/parallel.hpp>

namespace strata {
namespace {

/// Not a power of two, so that a block's rows fall into different sets of the cache.
constexpr std::size_t pitch = Columns<float>::block_size + point_multiple;
/// A product is made in bands of this many columns, whose sums stay in cache and which share cores.
constexpr std::size_t band_size = 192;

} // namespace

template <class T>
Columns<T>::Columns(std::size_t points, std::size_t columns)
    : points_(points), columns_(columns), data_(blocks() * columns * pitch) {}

template <class T>
Columns<T>::Columns(const arma::mat& matrix) : Columns(matrix.n_rows, matrix.n_cols) {
  for (std::size_t column = 0; column < columns_; ++column) {
    for (std::size_t block = 0; block < blocks(); ++block) {
      std::copy_n(matrix.colptr(column) + block * block_size, block_points(block),
                  &data_[offset(block, column)]);
    }
  }
}

template <class T> std::size_t Columns<T>::blocks() const {
  return (points_ + block_size - 1) / block_size;
}

template <class T> std::size_t Columns<T>::block_points(std::size_t block) const {
  return std::min(block_size, points_ - block * block_size);
}

template <class T> std::size_t Columns<T>::offset(std::size_t block, std::size_t column) const {
  return (block * columns_ + column) * pitch;
}

template <class T> arma::mat Columns<T>::matrix() const {
  arma::mat matrix(points_, columns_, arma::fill::none);
  for (std::size_t column = 0; column < columns_; ++column) {
    for (std::size_t block = 0; block < blocks(); ++block) {
      std::copy_n(&data_[offset(block, column)], block_points(block),
                  matrix.colptr(column) + block * block_size);
    }
  }
  return matrix;
}

template <class T>
template <class Kept>
Columns<Kept> Columns<T>::times(const arma::Mat<T>& mixture) const {
  Columns<Kept> result(points_, mixture.n_cols);
  AlignedVector<T> mixed(result.columns_ * pitch);
  // An upper triangle is taken in strips, each down to the diagonal.
  constexpr std::size_t strip_of_triangle = 24;
  const bool is_triangle = mixture.is_trimatu();
  const std::size_t strip = is_triangle ? strip_of_triangle : result.columns_;
  for (std::size_t block = 0; block < blocks(); ++block) {
    for (std::size_t first = 0; first < result.columns_; first += strip) {
      const std::size_t end = std::min(first + strip, result.columns_);
      multiply<T>({mixture.colptr(first), mixture.n_rows, 1},
                  {&data_[offset(block, 0)], is_triangle ? end : columns_, pitch},
                  {&mixed[first * pitch], end - first, pitch}, padded(block_points(block)));
    }
    for (std::size_t column = 0; column < result.columns_; ++column) {
      std::copy_n(&mixed[column * pitch], block_points(block),
                  &result.data_[result.offset(block, column)]);
    }
  }
  return result;
}

template <class T> template <class Kept> Columns<Kept> Columns<T>::times(double factor) const {
  Columns<Kept> result(points_, columns_);
  std::ranges::transform(data_, result.data_.begin(),
                         [factor](T value) { return static_cast<Kept>(factor * value); });
  return result;
}

template <class T> void Columns<T>::centre() {
  for (std::size_t column = 0; column < columns_; ++column) {
    const auto run = [&](std::size_t block) {
      return arma::Col<T>(&data_[offset(block, column)], block_points(block), false, true);
    };
    const T origin = data_[offset(0, column)];
    T sum = 0;
    for (std::size_t block = 0; block < blocks(); ++block) {
      sum += arma::accu(run(block) -= origin);
    }
    for (std::size_t block = 0; block < blocks(); ++block) {
      run(block) -= sum / static_cast<T>(points_);
    }
  }
}

template <class T> arma::vec Columns<T>::point_squares() const {
  arma::vec squares(blocks() * block_size);
  for (std::size_t row = 0; row < blocks() * columns_; ++row) {
    double* __restrict sums = &squares[row / columns_ * block_size];
    for (std::size_t p = 0; p < block_size; ++p) {
      sums[p] += data_[row * pitch + p] * data_[row * pitch + p];
    }
  }
  return squares.head(points_);
}

template <class T> arma::mat Columns<T>::products(const Columns& other) const {
  const bool is_symmetric = &other == this;
  arma::mat total(columns_, other.columns_, arma::fill::none);
  parallel_for((columns_ + band_size - 1) / band_size, [&](std::size_t band) {
    const std::size_t first = band * band_size;
    const std::size_t size = std::min(band_size, columns_ - first);
    const std::size_t square = is_symmetric ? size : 0;
    const std::size_t skipped = is_symmetric ? first : 0;
    arma::Mat<T> sum(size, other.columns_ - skipped);
    for (std::size_t block = 0; block < blocks(); ++block) {
      const Rows<const T> mine{&data_[offset(block, first)], size, pitch};
      const std::size_t points = padded(block_points(block));
      if (is_symmetric) {
        add_own_products(mine, {sum.memptr(), size, size}, points);
      }
      if (const std::size_t rest = sum.n_cols - square; rest > 0) {
        add_row_products<T>({&other.data_[other.offset(block, skipped + square)], rest, pitch},
                            mine, {sum.colptr(square), rest, size}, points);
      }
    }
    for (std::size_t j = 0; j < sum.n_cols; ++j) {
      std::copy_n(sum.colptr(j), size, &total.at(first, skipped + j));
    }
    if (!is_symmetric) {
      return;
    }
    for (std::size_t i = 0; i < size; ++i) {
      for (std::size_t j = i + 1; j < sum.n_cols; ++j) {
        total.at(first + j, first + i) = sum.at(i, j);
      }
    }
  });
  return total;
}

template <class T> arma::Col<T> Columns<T>::products(const arma::Col<T>& values) const {
  arma::Mat<T> sums(columns_, blocks());
  parallel_for(blocks(), [&](std::size_t block) {
    std::array<T, block_size> part{};
    std::copy_n(&values[block * block_size], block_points(block), part.begin());
    add_row_products<T>({&data_[offset(block, 0)], columns_, pitch}, {part.data(), 1, 0},
                        {sums.colptr(block), columns_, 1}, block_size);
  });
  return arma::sum(sums, 1);
}

template <class T> Tile<T> Columns<T>::block(std::size_t index) {
  return {&data_[offset(index, 0)], columns_, 1, block_size, pitch};
}

template class Columns<float>;
template class Columns<double>;
template Columns<float> Columns<double>::times(double) const;
template Columns<float> Columns<float>::times(double) const;
template Columns<double> Columns<float>::times(double) const;
template Columns<double> Columns<double>::times(double) const;
template Columns<float> Columns<float>::times(const arma::fmat&) const;
template Columns<float> Columns<double>::times(const arma::mat&) const;
template Columns<double> Columns<double>::times(const arma::mat&) const;

} // namespace strata
