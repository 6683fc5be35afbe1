#pragma once

#include <strata/core/columns.hpp>
#include <strata/pde.hpp>

namespace strata {

/// The parameterization of a problem's fitted unknowns. Each is a spectral expansion of bounded
/// total degree: in Chebyshev polynomials, or in a Fourier basis along a periodic coordinate. A
/// constant is an expansion with one term. All expansions share one coefficient vector.
class FittedSeries {
public:
  /// Defines the basis functions of one expansion.
  struct Basis {
    std::vector<std::size_t> axes; ///< The coordinates on which the expansion depends.
    std::size_t degree = 0;        ///< The maximum total degree of a term.
  };
  /// The expansion of one fitted unknown.
  struct Expansion {
    Basis basis;
    std::size_t offset = 0;        ///< The index of its first coefficient in the shared vector.
    std::vector<Derivative> terms; ///< Each term's multi-index: its degree along each coordinate.

    /// Returns the indices of its coefficients in the shared vector.
    arma::span get_span() const { return arma::span(offset, offset + terms.size() - 1); }
  };

  /// Creates an expansion of the default degree for each fitted unknown of `equations`.
  explicit FittedSeries(const Equations& equations);
  /// Creates an expansion over `domain` for each of `bases`.
  FittedSeries(Domain domain, const std::vector<Basis>& bases);

  /// Returns the length of the shared coefficient vector.
  std::size_t get_coefficient_count() const;
  /// Returns the factor 1 / (1 + total degree)² of the basis function with the multi-index `term`.
  /// It makes a step of equal size in all coefficients a smooth function.
  static double compute_term_weight(const Derivative& term);
  /// Returns `derivative` of the weighted basis functions of `expansion` at `positions`, as
  /// points × terms.
  arma::mat evaluate_basis(const Expansion& expansion, const arma::mat& positions,
                           const Derivative& derivative) const;
  /// Returns the values of all expansions with `coefficients` at `positions`, as
  /// points × expansions.
  arma::mat evaluate(const arma::vec& coefficients, const arma::mat& positions) const;

  Domain domain;
  std::vector<Expansion> expansions;
};

/// Returns the op for `Adapters::fitted`, whose weights are the coefficients of the fitted unknowns
/// of `equations`. Returns null if nothing is fitted.
std::shared_ptr<const Op> make_series_op(const Equations& equations);
/// Returns the op that evaluates `series`, or null if it has no expansions.
std::shared_ptr<const Op> make_series_op(FittedSeries series);

} // namespace strata
