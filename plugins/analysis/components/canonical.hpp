#pragma once

#include <strata/similarity/algebra.hpp>

namespace components {

/// The leading canonical components of two layers.
struct Canonical {
  arma::mat functions; ///< Points × components, each with mean 0 and variance 1.
  arma::vec scores;    ///< Their correlations, in falling order.
};

/// A component lies halfway between the two layers' canonical variates.
Canonical canonical(const strata::Whitened<float>& a, const strata::Whitened<float>& b,
                    std::size_t most);

/// The mean squared cosine of the principal angles: 1 for the same span, 0 for orthogonal ones.
double span_overlap(const arma::mat& a, const arma::mat& b);

/// Row k has each target's sum of squares that a constant and the first k columns leave
/// unexplained.
arma::mat unexplained(const arma::mat& basis, arma::mat targets);

/// The root-mean-square frequency of a function on a grid, in cycles for each unit of length.
double spatial_frequency(const strata::Points& points, const arma::vec& function);

} // namespace components
