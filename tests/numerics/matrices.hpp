// Seeded test matrices, and the reference solution that the ridge solvers are compared with.
#pragma once

#include <strata/core/columns.hpp>
#include <strata/core/random.hpp>

namespace strata {

/// Returns a matrix of independent standard normal entries from the stream `random`.
inline arma::mat make_normal_matrix(std::size_t row_count, std::size_t column_count,
                                    const Random& random) {
  arma::mat matrix(row_count, column_count);
  for (std::size_t index = 0; index < matrix.size(); ++index) {
    matrix[index] = random.normal(index);
  }
  return matrix;
}

/// Returns the norm of `actual` − `expected` over that of `expected`. It is NaN if an entry is.
inline double compute_relative_error(const arma::mat& actual, const arma::mat& expected) {
  return arma::norm(actual - expected, "fro") / arma::norm(expected, "fro");
}

/// The minimiser of |A·X − B|² + |D·X|², from the SVD-based pseudo-inverse of A stacked on D.
struct ReferenceSolution {
  /// A is `matrix`, B is `rhs`, and D is diag(`ridges`).
  ReferenceSolution(const arma::mat& matrix, const arma::mat& rhs, const arma::vec& ridges) {
    const arma::mat stacked = arma::join_cols(matrix, arma::mat(arma::diagmat(ridges)));
    const arma::mat stacked_rhs = arma::resize(rhs, stacked.n_rows, rhs.n_cols);
    x = arma::mat(arma::pinv(stacked)) * stacked_rhs;
    const arma::mat residuals = stacked_rhs - stacked * x;
    residual_gram = residuals.t() * residuals;
  }

  arma::mat x;
  arma::mat residual_gram; ///< The inner products of the columns of the stacked residual.
};

} // namespace strata
