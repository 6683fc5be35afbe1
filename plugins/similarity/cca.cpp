#include <strata/measure.hpp>

namespace {

using namespace strata;

struct Cca : WhitenedMeasure<double> {
  static constexpr auto summary = "Canonical correlations between layers' whole spans.";
  static constexpr auto details =
      "`value` is the correlations' mean, from 0 to 1, and `sum` their sum. It does not change "
      "when a layer's neurons are mixed or rescaled, so faint directions count as much as strong "
      "ones. `similarity.svcca` leaves the faint ones out.";
  static constexpr auto example = "of = \"@activations\"\nover = [\"x\", \"seed\"]";

  MeasureTraits traits() const override {
    return {.method = "CCA",
            .symmetric = true,
            .has_sum = true,
            .invariance = Invariance::mixing,
            .ignores_scale = true,
            .ignores_shift = true};
  }

  Whitened<double> prepare(const Layer& layer) const override { return whiten_span_quickly(layer); }

  Similarity compare(const Whitened<double>& a, const Whitened<double>& b) const override {
    return canonical_similarity(a, b);
  }
};

} // namespace

STRATA_PLUGIN("similarity.cca", Cca);
