#include <strata/measure.hpp>

namespace {

using namespace strata;

/// A layer that is not centred.
struct Vectors {
  Projected<double> values;     ///< Of norm 1 as a whole.
  Projected<double> directions; ///< Each point at length 1, or 0.
  arma::vec is_nonzero;
};

struct AlignedCosine : Measure<Vectors> {
  static constexpr auto summary =
      "The mean cosine of a point's two vectors, after the best rotation.";
  static constexpr auto details =
      "The rotation lays one layer on the other by least squares. The layers are not centred, and "
      "the narrower is padded with zeros. A point that is 0 in either layer has no cosine, and is "
      "left out. At most 1.";
  static constexpr auto example = "of = \"@activations\"\nover = [\"seed\"]";

  MeasureTraits traits() const override {
    return {.method = "aligned cosine",
            .symmetric = true,
            .range = {-1, 1},
            .invariance = Invariance::rotation,
            .ignores_scale = true};
  }

  Vectors prepare(const Layer& layer) const override {
    arma::mat values = to_matrix(layer);
    const arma::vec norms = point_norms(values);
    if (values.n_cols > values.n_rows) { // A rotation of the neurons changes nothing.
      values = narrowed(values);
    }
    values /= arma::norm(norms);
    Projected<double> whole(values);
    values.each_col() %= arma::norm(norms) / (norms + (norms == 0));
    Vectors made{std::move(whole), Projected<double>(values), arma::sign(norms)};
    made.values.round_if_wide(layer.epsilon);
    made.directions.round_if_wide(layer.epsilon);
    return made;
  }

  Similarity compare(const Vectors& a, const Vectors& b) const override {
    if (&a == &b) {
      return 1;
    }
    const double count = arma::dot(a.is_nonzero, b.is_nonzero);
    if (count == 0) {
      return 0;
    }
    const double sum =
        arma::dot(best_rotation(a.values.products(b.values)), a.directions.products(b.directions));
    return std::clamp(sum / count, -1.0, 1.0);
  }

  std::optional<Vectors> permuted(const Vectors& layer, const Selection& order) const override {
    return Vectors{layer.values.permuted(*order).value(), layer.directions.permuted(*order).value(),
                   layer.is_nonzero(arma::conv_to<arma::uvec>::from(*order))};
  }

  double prepared_bytes(const Layer& layer) const override {
    return static_cast<double>(2 * layer.points * layer.neurons() * sizeof(double));
  }
};

} // namespace

STRATA_PLUGIN("similarity.aligned_cosine", AlignedCosine);
