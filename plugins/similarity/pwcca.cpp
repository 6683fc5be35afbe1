#include <strata/measure.hpp>

namespace {

using namespace strata;

/// The mean of the correlations, each weighted by how much of the layer its variate accounts for.
double weighted(const arma::vec& correlations, const arma::mat& variates,
                const Whitened<double>& layer) {
  const arma::vec weights = arma::sum(arma::abs(variates.t() * layer.loadings), 1);
  return std::min(1.0, arma::dot(weights, correlations) / arma::accu(weights));
}

struct Pwcca : WhitenedMeasure<double> {
  static constexpr auto summary =
      "Projection-weighted CCA: correlations count by their weight in side a.";
  static constexpr auto details = "From 0 to 1, and not symmetric. A correlation's weight is Σⱼ "
                                  "|⟨its variate of a, neuron j of a⟩|.";
  static constexpr auto example = "of = \"@activations\"\nover = [\"seed\"]";

  MeasureTraits traits() const override {
    return {.method = "PWCCA",
            .invariance = Invariance::permutation,
            .ignores_scale = true,
            .ignores_shift = true,
            .gives_reversed = true};
  }

  Whitened<double> prepare(const Layer& layer) const override { return whiten_span_quickly(layer); }

  Similarity compare(const Whitened<double>& a, const Whitened<double>& b) const override {
    require_enough_points(a.rank, b.rank, a.directions.points());
    if (&a == &b) {
      return 1;
    }
    const auto [left, correlations, right] =
        quick_singular_triplets(a.directions.products(b.directions));
    Similarity found = weighted(correlations, left, a);
    found.reversed = weighted(correlations, right, b);
    return found;
  }
};

} // namespace

STRATA_PLUGIN("similarity.pwcca", Pwcca);
