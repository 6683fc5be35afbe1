#include <strata/numerics/cholesky.hpp>
#include <strata/numerics/pca.hpp>
#include <strata/similarity/algebra.hpp>

#include <fmt/format.h>

namespace strata {
namespace {

/// A centred layer's principal directions. Its Gram matrix squares the condition number, which
/// does no harm where the faint directions are cut or faded out.
struct Principal {
  explicit Principal(const Centred& layer) : centred(layer.narrowed()) {
    PrincipalComponents components = compute_principal_components(centred.gram());
    variances = std::move(components.variances);
    vectors = std::move(components.directions);
    rank = arma::accu(variances >
                      variances[0] * static_cast<double>(variances.size()) * arma::datum::eps);
  }

  /// The first `count` directions, each divided by √(its variance + `floor`).
  template <class T = float> Whitened<T> scaled(arma::uword count, double floor) const {
    const arma::vec divisors = arma::sqrt(variances.head(count) + floor);
    arma::mat mixture = vectors.head_cols(count);
    mixture.each_row() /= divisors.t();
    return {{centred, mixture},
            arma::sqrt(variances.head(count)) / divisors,
            std::min<std::size_t>(rank, count)};
  }

  Centred centred;
  arma::vec variances;
  arma::mat vectors;
  std::size_t rank;
};

/// Down to this ratio of the least variance to the largest, one Gram matrix is accurate enough.
constexpr double least_variance_ratio = 1e-6;

/// Where bounds show that no direction is faint, Cholesky's factor spares the eigenvectors, and
/// being a triangle it mixes the neurons in half the time.
std::optional<Span> full_span(const arma::mat& scaled_gram, const arma::vec& norms, double noise) {
  arma::mat factor = scaled_gram;
  arma::mat inverse;
  if (!factorize_cholesky(factor) || !arma::inv(inverse, arma::trimatu(factor))) {
    return std::nullopt;
  }
  const double least_variance = 1 / arma::dot(inverse, inverse);
  if (!(least_variance >
        std::max(least_variance_ratio * arma::norm(scaled_gram, "fro"), noise * noise))) {
    return std::nullopt;
  }
  return Span{arma::mat(inverse.each_col() / norms), arma::trimatu(factor) * arma::diagmat(norms)};
}

/// MᵀM or MMᵀ, whichever is smaller.
arma::mat smaller_gram(const arma::mat& matrix) {
  const Columns<double> tall(matrix.n_rows >= matrix.n_cols ? matrix : arma::mat(matrix.t()));
  return tall.products(tall);
}

} // namespace

// Divide and conquer is quicker, but can fail where the standard method works.
std::tuple<arma::mat, arma::vec, arma::mat> singular_triplets(const arma::mat& matrix) {
  arma::mat left;
  arma::vec values;
  arma::mat right;
  if (!arma::svd_econ(left, values, right, matrix) &&
      !arma::svd_econ(left, values, right, matrix, "both", "std")) {
    throw Error("The singular values did not converge.");
  }
  return {left, values, right};
}

std::tuple<arma::mat, arma::vec, arma::mat> quick_singular_triplets(const arma::mat& matrix) {
  // The faintest vectors then err by about 1e-16 over this, and the others by far less.
  constexpr double least_ratio = 1e-11;
  const auto [squares, vectors] = compute_principal_components(smaller_gram(matrix));
  if (squares.back() <= least_ratio * squares.front()) {
    return singular_triplets(matrix);
  }
  const arma::vec values = arma::sqrt(squares);
  const arma::mat scaled = vectors.each_row() / values.t();
  if (matrix.n_rows >= matrix.n_cols) {
    return {matrix * scaled, values, vectors};
  }
  return {vectors, values, matrix.t() * scaled};
}

arma::mat best_rotation(const arma::mat& products) {
  constexpr double rounding = 1e-14;
  const auto [left, values, right] = quick_singular_triplets(products);
  const arma::uword rank = arma::accu(values > rounding * values.front());
  return left.head_cols(rank) * right.head_cols(rank).t();
}

// An eigenvalue errs by about δ = ε times the largest. Its root σ then errs by δ / 2σ, or near 0
// by √δ.
arma::vec singular_values(const arma::mat& matrix, double tolerance) {
  arma::vec values = arma::sqrt(compute_principal_variances(smaller_gram(matrix)));
  const double error = arma::datum::eps * values.front() * values.front();
  if (arma::accu(error / (2 * values + std::sqrt(error))) <= tolerance * arma::accu(values)) {
    return values;
  }
  return arma::svd(matrix);
}

// One Gram matrix errs by ε times the squared condition number. Where that is too much, it still
// gives a mixture that leaves X far better conditioned, and a second Gram matrix of that product
// gives a factor R with RᵀR = XᵀX as accurately as QR would, from matrix products alone.
Span span_of(const std::function<arma::mat(const arma::mat&)>& gram, const arma::vec& norms,
             double noise) {
  const arma::vec scales = 1 / (norms + (norms == 0));
  const arma::mat scaled = gram({}) % (scales * scales.t());
  if (std::optional<Span> span = full_span(scaled, norms, noise)) {
    return std::move(*span);
  }
  auto [variances, right] = compute_principal_components(scaled);
  arma::vec spreads = arma::sqrt(variances);
  const bool is_well_conditioned = variances.back() >= least_variance_ratio * variances[0];
  if (!is_well_conditioned) {
    const arma::vec floored = arma::sqrt(variances + 1e-13 * variances[0]);
    const auto [second, turn] = compute_principal_components(
        gram(arma::diagmat(scales) * right * arma::diagmat(1 / floored)));
    const arma::mat factor =
        arma::diagmat(arma::sqrt(second)) * turn.t() * arma::diagmat(floored) * right.t();
    std::tie(std::ignore, spreads, right) = singular_triplets(factor);
  }
  const arma::uword rank = arma::accu(spreads > noise);
  if (rank == 0) {
    return {arma::mat(norms.size(), 0), arma::mat(0, norms.size()), is_well_conditioned};
  }
  return {arma::diagmat(scales) * right.head_cols(rank) * arma::diagmat(1 / spreads.head(rank)),
          arma::diagmat(spreads.head(rank)) * right.head_cols(rank).t() * arma::diagmat(norms),
          is_well_conditioned};
}

Whitened<double> whiten_span(const Layer& layer) {
  if (layer.neurons() > 2 * layer.points) {
    require_enough_points(layer.neurons(), layer.neurons(), layer.points);
  }
  const Centred centred(layer);
  // With each neuron at norm 1 before centring, its rounding noise is about its type's epsilon.
  const arma::vec norms = arma::hypot(centred.spreads, std::sqrt(layer.points) * centred.means);
  Span span = span_of([&](const arma::mat& mixture) { return centred.gram(mixture); }, norms,
                      std::max(layer.epsilon, 1e-12));
  const std::size_t rank = span.mixture.n_cols;
  if (rank == 0) {
    throw Error("It is constant but for rounding. Leave it out of `layers`.");
  }
  return {{centred, std::move(span.mixture)}, arma::ones(rank), rank, span.loadings};
}

Whitened<double> whiten_span_quickly(const Layer& layer) {
  Whitened<double> whitened = whiten_span(layer);
  whitened.directions.round_if_wide(layer.epsilon);
  return whitened;
}

Whitened<double> whiten_with_ridge(const Layer& layer, double ridge) {
  const Principal principal{Centred(layer)};
  Whitened<double> whitened =
      principal.scaled<double>(principal.rank, ridge * arma::accu(principal.variances));
  whitened.directions.round_if_wide(layer.epsilon);
  return whitened;
}

Whitened<float> whiten_leading(const Layer& layer, double keep) {
  const Principal principal{Centred(layer)};
  const arma::vec held = arma::cumsum(principal.variances);
  const arma::uword count = arma::accu(held < keep * held.max()) + 1;
  return principal.scaled(std::min<arma::uword>(count, principal.rank), 0);
}

Whitened<float> whiten_softly(const Layer& layer, double ridge) {
  const Centred centred(layer);
  const Principal principal(centred);
  return principal.scaled(principal.variances.size(), ridge * std::pow(centred.spreads.max(), 2));
}

void require_enough_points(std::size_t rank_a, std::size_t rank_b, std::size_t points) {
  if (rank_a + rank_b >= points) {
    throw TooFewPoints(
        fmt::format("Layers of {} and {} directions on {} points would correlate perfectly "
                    "even if they were noise. If a file is transposed, give its `layout`. "
                    "Else take more points or fewer neurons, or use CKA.",
                    rank_a, rank_b, points));
  }
}

template <class T> arma::vec correlations(const Whitened<T>& a, const Whitened<T>& b) {
  require_enough_points(a.rank, b.rank, a.directions.points());
  if (&a == &b) {
    return arma::square(a.lengths);
  }
  const arma::mat products = a.directions.products(b.directions);
  if constexpr (std::is_same_v<T, float>) {
    // This loses up to 1e-8 on a value near 0, which is less than the products have already lost.
    return arma::clamp(arma::sqrt(compute_principal_variances(smaller_gram(products))), 0, 1);
  } else {
    return arma::clamp(singular_values(products, a.directions.tolerance(b.directions)), 0, 1);
  }
}

template arma::vec correlations(const Whitened<float>&, const Whitened<float>&);
template arma::vec correlations(const Whitened<double>&, const Whitened<double>&);

} // namespace strata
