#include "canonical.hpp"

namespace components {
namespace {

/// arma::orth would make a square matrix of all the points.
arma::mat orthonormal(const arma::mat& columns) {
  arma::mat basis;
  arma::mat triangle;
  arma::qr_econ(basis, triangle, columns);
  return basis;
}

} // namespace

Canonical canonical(const strata::Whitened<float>& a, const strata::Whitened<float>& b,
                    std::size_t most) {
  strata::require_enough_points(a.rank, b.rank, a.directions.points());
  const auto [left, scores, right] = strata::singular_triplets(a.directions.products(b.directions));
  const std::size_t count = std::min({most, a.rank, b.rank});
  const auto variates = [count](const strata::Whitened<float>& side, const arma::mat& vectors) {
    return arma::mat(arma::normalise(side.directions.times(vectors.head_cols(count))));
  };
  arma::mat functions = variates(a, left) + variates(b, right);
  for (arma::uword k = 0; k < count; ++k) {
    // A component's sign is arbitrary, so make its extreme value positive.
    const double extreme = functions(arma::abs(functions.col(k)).index_max(), k);
    functions.col(k) /= std::copysign(arma::stddev(functions.col(k), 1), extreme);
  }
  return {functions, arma::clamp(scores.head(count), 0, 1)};
}

double span_overlap(const arma::mat& a, const arma::mat& b) {
  const double squares = arma::accu(arma::square(orthonormal(a).t() * orthonormal(b)));
  return std::min(1.0, squares / static_cast<double>(std::min(a.n_cols, b.n_cols)));
}

// The first k columns of Q span the basis's first k, so one decomposition serves every k.
arma::mat unexplained(const arma::mat& basis, arma::mat targets) {
  targets.each_row() -= arma::mean(targets);
  const arma::mat span = orthonormal(arma::mat(basis.each_row() - arma::mean(basis)));
  const arma::mat parts = span.t() * targets;
  arma::mat left(span.n_cols + 1, targets.n_cols);
  // Summed from the far end, a small remainder loses nothing to cancellation.
  left.row(span.n_cols) = arma::sum(arma::square(targets - span * parts));
  for (arma::uword k = span.n_cols; k-- > 0;) {
    left.row(k) = left.row(k + 1) + arma::square(parts.row(k));
  }
  return left;
}

// By Parseval's theorem, mean |∇f|² / variance of f is the mean of (2π · frequency)² over f's
// power.
double spatial_frequency(const strata::Points& points, const arma::vec& function) {
  const auto& cells = points.grid->cells;
  const std::size_t side = points.grid->side;
  double slope_squares = 0;
  for (std::size_t axis = 0, stride = 1; axis < points.grid->axes; ++axis, stride *= side) {
    const auto& range = points.coordinates[axis];
    const double spacing = (range.high - range.low) / static_cast<double>(side - 1);
    double squares = 0;
    std::size_t count = 0;
    for (std::size_t p = 0, next = 0; p < cells.size(); ++p) {
      while (next + 1 < cells.size() && cells[next] < cells[p] + stride) {
        ++next;
      }
      if (cells[next] == cells[p] + stride && cells[p] / stride % side + 1 < side) {
        squares += std::pow((function[next] - function[p]) / spacing, 2);
        ++count;
      }
    }
    slope_squares += squares / static_cast<double>(std::max<std::size_t>(count, 1));
  }
  return std::sqrt(slope_squares / arma::var(function, 1)) / (2 * arma::datum::pi);
}

} // namespace components
