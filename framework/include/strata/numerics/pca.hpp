// Principal component analysis, by the symmetric eigendecomposition of a Gram matrix XᵀX. That
// squares the condition number of X: each variance errs by about ε times the largest.
#pragma once

#include <strata/core/columns.hpp>

namespace strata {

/// The eigenpairs of a Gram matrix.
struct PrincipalComponents {
  /// The eigenvalues in descending order, not divided by the number of samples. Those that rounding
  /// makes negative are 0.
  arma::vec variances;
  arma::mat directions; ///< The orthonormal eigenvectors: a column for each variance.
};

/// Returns the eigenpairs of the symmetric, positive semidefinite matrix `gram`. Throws Error if an
/// entry is not finite, or if LAPACK does not converge.
PrincipalComponents compute_principal_components(const arma::mat& gram);
/// Returns only the `variances` of `compute_principal_components(gram)`, which is faster.
arma::vec compute_principal_variances(const arma::mat& gram);

} // namespace strata
