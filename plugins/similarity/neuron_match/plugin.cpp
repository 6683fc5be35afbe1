#include "assignment.hpp"

#include <strata/measure.hpp>

namespace {

using namespace strata;

struct NeuronMatch : ProjectedMeasure {
  static constexpr auto summary =
      "The mean correlation of neurons, under the best one-to-one match.";
  static constexpr auto details =
      "Each neuron of the narrower layer gets a partner of its own. A constant neuron has no "
      "correlation, and is left out. From −1 to 1.";
  static constexpr auto example = "of = \"@activations\"\nover = [\"seed\"]";

  MeasureTraits traits() const override {
    return {.method = "neuron match",
            .symmetric = true,
            .range = {-1, 1},
            .invariance = Invariance::permutation,
            .ignores_scale = true,
            .ignores_shift = true};
  }

  Projected<double> prepare(const Layer& layer) const override {
    Projected<double> scaled = Projected<double>::standardised(Centred(layer));
    scaled.round_if_wide(layer.epsilon);
    return scaled;
  }

  Similarity compare(const Projected<double>& a, const Projected<double>& b) const override {
    if (&a == &b) {
      return 1;
    }
    arma::mat correlations = a.products(b);
    if (correlations.n_rows < correlations.n_cols) {
      arma::inplace_trans(correlations);
    }
    const auto pairs = static_cast<double>(correlations.n_cols);
    return std::clamp(neuron_match::best_assignment(correlations) / pairs, -1.0, 1.0);
  }
};

} // namespace

STRATA_PLUGIN("similarity.neuron_match", NeuronMatch);
