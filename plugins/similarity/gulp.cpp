#include <strata/measure.hpp>

namespace {

using namespace strata;

struct Gulp : WhitenedMeasure<double> {
  static constexpr auto summary =
      "A distance: how differently ridge regressions on two layers predict.";
  static constexpr auto details =
      "The square of GULP (Boix-Adserà et al. 2022), so 0 is the same and less is more alike. With "
      "no ridge it is rank a + rank b − 2 Σ ρ², over the canonical correlations ρ.";
  static constexpr auto example = "of = \"@activations\"\nover = [\"seed\"]";

  double ridge = 0;

  void declare(Schema& schema) override {
    Measure::declare(schema);
    schema.add("ridge", ridge, "The regressions' penalty, as a share of a layer's whole variance.")
        .within(0, 1e3);
  }

  MeasureTraits traits() const override {
    return {.method = "GULP",
            .symmetric = true,
            .range = {0, HUGE_VAL},
            .invariance = ridge == 0 ? Invariance::mixing : Invariance::rotation,
            .ignores_scale = true,
            .ignores_shift = true,
            .is_distance = true};
  }

  Whitened<double> prepare(const Layer& layer) const override {
    return ridge == 0 ? whiten_span_quickly(layer) : whiten_with_ridge(layer, ridge);
  }

  Similarity compare(const Whitened<double>& a, const Whitened<double>& b) const override {
    if (ridge == 0) {
      require_enough_points(a.rank, b.rank, a.directions.points());
    }
    if (&a == &b) {
      return 0;
    }
    const arma::mat products = a.directions.products(b.directions);
    const double own = arma::accu(arma::pow(a.lengths, 4)) + arma::accu(arma::pow(b.lengths, 4));
    return std::max(0.0, own - 2 * arma::dot(products, products));
  }
};

} // namespace

STRATA_PLUGIN("similarity.gulp", Gulp);
