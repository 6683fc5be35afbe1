#include <strata/core/assert.hpp>
#include <strata/core/error.hpp>
#include <strata/numerics/pca.hpp>

#include <fmt/format.h>

namespace strata {
namespace {

/// Returns the eigenvalues of `gram` in descending order, with negative ones replaced by 0. Unless
/// `eigenvectors` is null, it receives a column for each, in the same order.
arma::vec decompose_gram_matrix(const arma::mat& gram, arma::mat* eigenvectors) {
  STRATA_ASSERT(gram.is_square());
  if (!gram.is_finite()) {
    throw Error(ErrorCode::not_finite,
                fmt::format("A {0} × {0} covariance matrix has an entry that is not finite, so it "
                            "has no principal components.",
                            gram.n_rows));
  }
  arma::vec eigenvalues;
  if (!(eigenvectors == nullptr ? arma::eig_sym(eigenvalues, gram)
                                : arma::eig_sym(eigenvalues, *eigenvectors, gram))) {
    throw Error(ErrorCode::invalid_input,
                fmt::format("The eigenvalues of a {0} × {0} covariance matrix did not converge.",
                            gram.n_rows));
  }
  if (eigenvectors != nullptr) {
    *eigenvectors = arma::fliplr(*eigenvectors);
  }
  return arma::clamp(arma::reverse(eigenvalues), 0, arma::datum::inf);
}

} // namespace

PrincipalComponents compute_principal_components(const arma::mat& gram) {
  PrincipalComponents components;
  components.variances = decompose_gram_matrix(gram, &components.directions);
  return components;
}

arma::vec compute_principal_variances(const arma::mat& gram) {
  return decompose_gram_matrix(gram, nullptr);
}

} // namespace strata
