// Of a large matrix, LAPACK factorises only narrow panels. Nearly all the work is in applying their
// reflectors, which uses the SDK's matrix products and idle cores.
#include "sdk/core/huge_pages.hpp"
#include "sdk/numerics/householder.hpp"

#include <strata/core/assert.hpp>
#include <strata/core/parallel.hpp>
#include <strata/numerics/ridge_qr.hpp>

namespace strata {
namespace {

/// A matrix of up to this many entries fits in the second-level cache.
constexpr std::size_t max_unblocked_entry_count = std::size_t{1} << 16;
constexpr std::size_t panel_width = 64;
/// LAPACK's block size within a panel.
constexpr std::size_t inner_block_size = 8;
/// This many rows of a panel and of a band fit in the second-level cache together.
constexpr std::size_t row_chunk_size = 256;

} // namespace

// A stride that is an odd multiple of `point_multiple` distributes a chunk of each column over the
// cache's sets.
RidgeQr::RidgeQr(std::size_t row_count, std::size_t column_count)
    : row_count_(row_count), column_count_(column_count),
      stride_(padded(row_count) | point_multiple),
      data_(zeros_on_huge_pages<double>(stride_ * column_count)) {}

RidgeQr::RidgeQr(const arma::mat& matrix) : RidgeQr(matrix.n_rows, matrix.n_cols) {
  for (std::size_t column = 0; column < column_count_; ++column) {
    std::copy_n(matrix.memptr() + column * row_count_, row_count_, &data_[column * stride_]);
  }
}

Tile<double> RidgeQr::get_matrix() {
  return {.data = data_.data(),
          .rows = column_count_,
          .channels = 1,
          .points = stride_,
          .pitch = stride_};
}

bool RidgeQr::is_blocked() const {
  return row_count_ * column_count_ > max_unblocked_entry_count;
}

std::size_t RidgeQr::get_panel_width(std::size_t panel) const {
  return std::min(panel_width, column_count_ - panel * panel_width);
}

void RidgeQr::apply_panel(std::size_t panel, arma::subview<double> top, double* bottom) const {
  const std::size_t width = get_panel_width(panel);
  const std::size_t count = top.n_cols;
  const double* vectors = &data_[panel * panel_width * stride_];
  arma::mat coefficients = top;
  for (std::size_t row = 0; row < stride_; row += row_chunk_size) {
    add_row_products<double>({bottom + row, count, stride_}, {vectors + row, width, stride_},
                             {coefficients.memptr(), count, width},
                             std::min(row_chunk_size, stride_ - row));
  }
  coefficients = -t_factors_[panel].t() * coefficients;
  top += coefficients;
  for (std::size_t row = 0; row < stride_; row += row_chunk_size) {
    multiply<double>({coefficients.memptr(), width, 1}, {vectors + row, width, stride_},
                     {bottom + row, count, stride_}, std::min(row_chunk_size, stride_ - row), true);
  }
}

void RidgeQr::factorize_panel(std::size_t panel) {
  const std::size_t first = panel * panel_width;
  const std::size_t width = get_panel_width(panel);
  double* vectors = &data_[first * stride_];
  const arma::mat inner_t_factors =
      compute_reflectors(make_view(r_factor_).get_block(first, first, arma::size(width, width)),
                         {vectors, stride_, width, stride_}, inner_block_size);

  // T(0:j, j) = −τⱼ · T(0:j, 0:j) · Vᵀvⱼ, and each τ is on the diagonal of an inner T factor.
  arma::mat gram(width, width);
  add_own_products<double>({vectors, width, stride_}, {gram.memptr(), width, width}, stride_);
  arma::mat& t_factor = t_factors_.emplace_back(width, width);
  for (std::size_t j = 0; j < width; ++j) {
    const double tau = inner_t_factors(j % inner_t_factors.n_rows, j);
    if (j > 0) {
      t_factor.col(j) = -tau * t_factor.head_cols(j) * gram.col(j).head(j);
    }
    t_factor(j, j) = tau;
  }
}

void RidgeQr::factorize(const arma::vec& ridges) {
  STRATA_ASSERT(ridges.size() == column_count_ && t_factors_.empty());
  r_factor_ = arma::diagmat(ridges);
  if (row_count_ == 0 || column_count_ == 0) {
    return;
  }
  if (!is_blocked()) {
    t_factors_.push_back(compute_reflectors(make_view(r_factor_),
                                            {data_.data(), row_count_, column_count_, stride_}));
    return;
  }
  for (std::size_t panel = 0; panel * panel_width < column_count_; ++panel) {
    factorize_panel(panel);
    const std::size_t panel_start = panel * panel_width;
    const std::size_t panel_end = panel_start + get_panel_width(panel);
    parallel_for((column_count_ - panel_end + band_width - 1) / band_width, [&](std::size_t band) {
      const std::size_t first = panel_end + band * band_width;
      const arma::SizeMat size(get_panel_width(panel), std::min(band_width, column_count_ - first));
      apply_panel(panel, r_factor_.submat(panel_start, first, size), &data_[first * stride_]);
    });
  }
}

void RidgeQr::factorize_equilibrated(double ridge) {
  column_scales_.set_size(column_count_);
  parallel_for(column_count_, [&](std::size_t index) {
    arma::vec column(&data_[index * stride_], stride_, false, true);
    const double norm = arma::norm(column);
    column_scales_[index] = std::isnormal(norm) ? 1 / norm : 0;
    column *= column_scales_[index];
  });
  factorize(arma::vec(column_count_, arma::fill::value(ridge)));
}

RidgeQr::RotatedRhs RidgeQr::rotate_rhs(const arma::mat& rhs) const {
  STRATA_ASSERT(r_factor_.n_cols == column_count_ && rhs.n_rows <= row_count_);
  RotatedRhs rotated{.top = arma::mat(column_count_, rhs.n_cols),
                     .bottom = zeros_on_huge_pages<double>(stride_ * rhs.n_cols)};
  if (rhs.empty()) {
    return rotated;
  }
  double* bottom = rotated.bottom.data();
  for (std::size_t column = 0; column < rhs.n_cols; ++column) {
    std::copy_n(rhs.colptr(column), rhs.n_rows, bottom + column * stride_);
  }
  if (is_blocked()) {
    for (std::size_t panel = 0; panel < t_factors_.size(); ++panel) {
      const std::size_t first = panel * panel_width;
      apply_panel(panel, rotated.top.rows(first, first + get_panel_width(panel) - 1), bottom);
    }
  } else if (column_count_ > 0) {
    apply_reflectors({data_.data(), row_count_, column_count_, stride_}, t_factors_.front(),
                     make_view(rotated.top), {bottom, row_count_, rhs.n_cols, stride_});
  }
  return rotated;
}

RidgeQr::Solution RidgeQr::solve(const arma::mat& rhs) const {
  RotatedRhs rotated = rotate_rhs(rhs);
  Solution solution{.x = std::move(rotated.top), .residual_norms = arma::rowvec(rhs.n_cols)};
  solve_upper_triangular(r_factor_, solution.x);
  if (!column_scales_.empty()) {
    solution.x.each_col() %= column_scales_;
  }
  for (std::size_t column = 0; column < rhs.n_cols; ++column) {
    solution.residual_norms[column] =
        arma::norm(arma::vec(&rotated.bottom[column * stride_], stride_, false, true));
  }
  return solution;
}

arma::mat RidgeQr::compute_rotated_residuals(const arma::mat& rhs) const {
  RotatedRhs rotated = rotate_rhs(rhs);
  return arma::mat(rotated.bottom.data(), stride_, rhs.n_cols, false, true).head_rows(row_count_);
}

arma::mat solve_ridge(const arma::mat& matrix, const arma::mat& rhs, double ridge) {
  RidgeQr qr(matrix);
  qr.factorize(arma::vec(matrix.n_cols, arma::fill::value(ridge)));
  return qr.solve(rhs).x;
}

} // namespace strata
