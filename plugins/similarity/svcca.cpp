#include <strata/measure.hpp>

namespace {

using namespace strata;

struct Svcca : WhitenedMeasure<float> {
  static constexpr auto summary = "Canonical correlations between layers' strong directions.";
  static constexpr auto details =
      "`value` is the correlations' mean, from 0 to 1, and `sum` their sum. Give exactly one of "
      "`keep` and `ridge`. Under `ridge`, a layer's `sum` with itself is its soft rank.";
  static constexpr auto example = "of = \"@activations\"\nover = [\"x\", \"seed\"]\nridge = 1e-6";

  std::optional<double> keep, ridge;

  void declare(Schema& schema) override {
    Measure::declare(schema);
    schema.add("keep", keep, "A hard cut: the share of the variance that the kept directions hold.")
        .positive()
        .at_most(1 - 1e-6);
    schema.add("ridge", ridge, "A soft cut, as a share of the largest variance of a neuron.")
        .within(1e-10, 1);
  }

  void outline(Pairs& findings) const override {
    if (keep.has_value() == ridge.has_value()) {
      throw ParameterError(keep ? "keep" : "use",
                           "Give exactly one of `keep` and `ridge`. `ridge = 1e-6` fades faint "
                           "directions out, and is what a study of generality needs. `keep = 0.99` "
                           "is the published SVCCA for wide classifiers; it leaves a PDE solver's "
                           "first layer only two directions.");
    }
    Measure::outline(findings);
  }

  MeasureTraits traits() const override {
    return {.method = "SVCCA",
            .symmetric = true,
            .has_sum = true,
            .invariance = keep ? Invariance::rotation : Invariance::permutation,
            .ignores_scale = true,
            .ignores_shift = true};
  }

  Whitened<float> prepare(const Layer& layer) const override {
    return keep ? whiten_leading(layer, *keep) : whiten_softly(layer, *ridge);
  }

  Similarity compare(const Whitened<float>& a, const Whitened<float>& b) const override {
    return canonical_similarity(a, b);
  }
};

} // namespace

STRATA_PLUGIN("similarity.svcca", Svcca);
