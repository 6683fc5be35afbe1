#include <strata/measure.hpp>

namespace {

using namespace strata;

struct Procrustes : ProjectedMeasure {
  static constexpr auto summary = "How well the best rotation lays one layer on the other.";
  static constexpr auto details = "‖AᵀB‖∗ / (‖A‖F ‖B‖F) of the centred layers, from 0 to 1.";
  static constexpr auto example = "of = \"@activations\"\nover = [\"seed\"]";

  MeasureTraits traits() const override {
    return {.method = "Procrustes",
            .symmetric = true,
            .invariance = Invariance::rotation,
            .ignores_scale = true,
            .ignores_shift = true};
  }

  Projected<double> prepare(const Layer& layer) const override {
    const Centred centred(layer);
    Projected<double> scaled(centred.narrowed(), 1 / arma::norm(centred.spreads));
    scaled.round_if_wide(layer.epsilon);
    return scaled;
  }

  Similarity compare(const Projected<double>& a, const Projected<double>& b) const override {
    return &a == &b ? 1 : std::min(1.0, arma::accu(singular_values(a.products(b), a.tolerance(b))));
  }
};

} // namespace

STRATA_PLUGIN("similarity.procrustes", Procrustes);
