#include "sdk/numerics/householder.hpp"

#include <strata/core/assert.hpp>
#include <strata/core/parallel.hpp>

#include <cblas.h>

// The parameters have LAPACK's names. Fortran passes the lengths of character arguments last.
extern "C" {
void dtpqrt_(const blasint* m, const blasint* n, const blasint* l, const blasint* nb, double* a,
             const blasint* lda, double* b, const blasint* ldb, double* t, const blasint* ldt,
             double* work, blasint* info);
void dtpmqrt_(const char* side, const char* trans, const blasint* m, const blasint* n,
              const blasint* k, const blasint* l, const blasint* nb, const double* v,
              const blasint* ldv, const double* t, const blasint* ldt, double* a,
              const blasint* lda, double* b, const blasint* ldb, double* work, blasint* info,
              std::size_t side_length, std::size_t trans_length);
}

namespace strata {
namespace {

/// The rows below the triangle form a full rectangle, with no trapezoidal part.
constexpr blasint trapezoid_row_count = 0;

blasint to_blas_int(std::size_t count) {
  return static_cast<blasint>(count);
}

} // namespace

arma::mat compute_reflectors(MatrixView<double> triangle, MatrixView<double> rows,
                             std::size_t block_size) {
  STRATA_ASSERT(rows.column_count <= triangle.column_count);
  if (block_size == 0) {
    block_size = rows.column_count > 256 ? 32 : 16;
  }
  arma::mat t_factors(std::min(block_size, rows.column_count), rows.column_count);
  arma::vec workspace(t_factors.size());
  const blasint row_count = to_blas_int(rows.row_count);
  const blasint column_count = to_blas_int(rows.column_count);
  const blasint t_size = to_blas_int(t_factors.n_rows);
  const blasint triangle_stride = to_blas_int(triangle.stride);
  const blasint rows_stride = to_blas_int(rows.stride);
  blasint info = 0;
  dtpqrt_(&row_count, &column_count, &trapezoid_row_count, &t_size, triangle.data, &triangle_stride,
          rows.data, &rows_stride, t_factors.memptr(), &t_size, workspace.memptr(), &info);
  STRATA_ASSERT(info == 0);
  return t_factors;
}

void apply_reflectors(MatrixView<const double> vectors, const arma::mat& t_factors,
                      MatrixView<double> top, MatrixView<double> bottom) {
  STRATA_ASSERT(top.row_count == vectors.column_count && bottom.row_count == vectors.row_count &&
                top.column_count == bottom.column_count);
  const blasint row_count = to_blas_int(vectors.row_count);
  const blasint reflector_count = to_blas_int(vectors.column_count);
  const blasint t_size = to_blas_int(t_factors.n_rows);
  const blasint vectors_stride = to_blas_int(vectors.stride);
  const blasint top_stride = to_blas_int(top.stride);
  const blasint bottom_stride = to_blas_int(bottom.stride);
  const std::size_t band_count =
      (top.column_count + reflector_band_width - 1) / reflector_band_width;
  parallel_for(band_count, [&](std::size_t band) {
    const std::size_t first = band * reflector_band_width;
    const std::size_t width = std::min(reflector_band_width, top.column_count - first);
    const blasint column_count = to_blas_int(width);
    arma::vec workspace(t_factors.n_rows * width);
    blasint info = 0;
    dtpmqrt_("L", "T", &row_count, &column_count, &reflector_count, &trapezoid_row_count, &t_size,
             vectors.data, &vectors_stride, t_factors.memptr(), &t_size,
             top.data + first * top.stride, &top_stride, bottom.data + first * bottom.stride,
             &bottom_stride, workspace.memptr(), &info, 1, 1);
    STRATA_ASSERT(info == 0);
  });
}

void solve_upper_triangular(const arma::mat& triangle, arma::mat& rhs) {
  STRATA_ASSERT(rhs.n_rows <= triangle.n_rows);
  if (rhs.empty()) {
    return;
  }
  cblas_dtrsm(CblasColMajor, CblasLeft, CblasUpper, CblasNoTrans, CblasNonUnit,
              to_blas_int(rhs.n_rows), to_blas_int(rhs.n_cols), 1, triangle.memptr(),
              to_blas_int(triangle.n_rows), rhs.memptr(), to_blas_int(rhs.n_rows));
}

} // namespace strata
