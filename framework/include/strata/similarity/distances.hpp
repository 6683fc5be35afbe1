#pragma once

#include <strata/core/columns.hpp>

namespace strata {

/// The Euclidean distance of every point from point `from`. `points` has a row for each.
inline arma::vec distances_from(const arma::mat& points, arma::uword from) {
  arma::vec squares(points.n_rows, arma::fill::zeros);
  points.each_col([&](const arma::vec& along) { squares += arma::square(along - along[from]); });
  return arma::sqrt(squares);
}

} // namespace strata
