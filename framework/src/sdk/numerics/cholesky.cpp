#include <strata/core/assert.hpp>
#include <strata/core/parallel.hpp>
#include <strata/numerics/cholesky.hpp>

#include <cblas.h>

namespace strata {

// A right-looking blocked factorisation, whose updates idle cores can share. LAPACK's would use
// one.
bool factorize_cholesky(arma::mat& matrix) {
  STRATA_ASSERT(matrix.is_square());
  constexpr std::size_t block_size = 128;
  constexpr std::size_t band_width = 96;
  const std::size_t size = matrix.n_rows;
  auto stride = static_cast<blasint>(size);

  for (std::size_t first = 0; first < size; first += block_size) {
    const std::size_t end = std::min(first + block_size, size);
    char triangle = 'U';
    auto row_count = static_cast<blasint>(end - first);
    blasint info = 0;
    arma::lapack::potrf(&triangle, &row_count, &matrix(first, first), &stride, &info);
    if (info != 0) {
      return false;
    }
    const std::size_t band_count = (size - end + band_width - 1) / band_width;
    const auto for_each_band = [&](const auto& visit) {
      parallel_for(band_count, [&](std::size_t index) {
        const std::size_t start = end + (band_count - 1 - index) * band_width; // The longest first.
        visit(start, std::min(band_width, size - start));
      });
    };
    for_each_band([&](std::size_t start, std::size_t column_count) {
      cblas_dtrsm(CblasColMajor, CblasLeft, CblasUpper, CblasTrans, CblasNonUnit, row_count,
                  static_cast<blasint>(column_count), 1, &matrix(first, first), stride,
                  &matrix(first, start), stride);
    });
    for_each_band([&](std::size_t start, std::size_t column_count) {
      cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans,
                  static_cast<blasint>(start + column_count - end),
                  static_cast<blasint>(column_count), row_count, -1, &matrix(first, end), stride,
                  &matrix(first, start), stride, 1, &matrix(end, start), stride);
    });
  }
  return true;
}

arma::vec solve_cholesky(const arma::mat& factor, arma::vec rhs) {
  STRATA_ASSERT(rhs.size() == factor.n_rows);
  const auto size = static_cast<blasint>(factor.n_rows);
  for (const auto transposition : {CblasTrans, CblasNoTrans}) {
    cblas_dtrsv(CblasColMajor, CblasUpper, transposition, CblasNonUnit, size, factor.memptr(), size,
                rhs.memptr(), 1);
  }
  return rhs;
}

} // namespace strata
