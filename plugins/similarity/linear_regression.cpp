#include <strata/measure.hpp>

#include <fmt/format.h>

namespace {

using namespace strata;

/// `products` has a row for each of the layer's directions, and a column for each of the other's.
double share_explained(const Whitened<double>& layer, const arma::mat& products) {
  const arma::mat explained = Columns<double>(products.t()).times<double>(layer.loadings).matrix();
  return std::min(1.0, arma::dot(explained, explained) / arma::dot(layer.loadings, layer.loadings));
}

struct LinearRegression : WhitenedMeasure<double> {
  static constexpr auto summary = "The share of layer a's variance that layer b explains.";
  static constexpr auto details =
      "R² of the least-squares fit of a's neurons to b's, with an intercept. From 0 to 1, and not "
      "symmetric. Noise scores about b's neurons over the points.";
  static constexpr auto example = "of = \"@activations\"\nover = [\"seed\"]";

  MeasureTraits traits() const override {
    return {.method = "linear regression",
            .invariance = Invariance::rotation,
            .ignores_scale = true,
            .ignores_shift = true,
            .gives_reversed = true,
            .variant = "a from b"};
  }

  Whitened<double> prepare(const Layer& layer) const override {
    Whitened<double> whitened = whiten_span_quickly(layer);
    if (whitened.rank + 1 >= layer.points) {
      throw TooFewPoints(fmt::format("Its {} directions would explain any layer at {} points, even "
                                     "noise. Take more points or fewer neurons, or use CKA.",
                                     whitened.rank, layer.points));
    }
    return whitened;
  }

  Similarity compare(const Whitened<double>& a, const Whitened<double>& b) const override {
    if (&a == &b) {
      return 1;
    }
    const arma::mat products = a.directions.products(b.directions);
    Similarity found = share_explained(a, products);
    found.reversed = share_explained(b, products.t());
    return found;
  }
};

} // namespace

STRATA_PLUGIN("similarity.linear_regression", LinearRegression);
