#pragma once

#include <strata/core/columns.hpp>

namespace strata {

/// Overwrites the upper triangle of the symmetric `matrix` with its Cholesky factor R, where RᵀR is
/// `matrix`. The entries below the diagonal become unspecified. Returns false if `matrix` is not
/// positive definite.
bool factorize_cholesky(arma::mat& matrix);
/// Returns the x that solves RᵀR·x = `rhs`, where `factor` holds the R of `factorize_cholesky`.
arma::vec solve_cholesky(const arma::mat& factor, arma::vec rhs);

} // namespace strata
