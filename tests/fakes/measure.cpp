#include <strata/measure.hpp>

namespace {

using namespace strata;

/// The cosine between the two layers' Gram matrices.
struct FaultyMeasure : Measure<> {
  static constexpr auto summary = "A user's own measure.";
  std::string fault = "none";

  void declare(Schema& schema) override {
    Measure::declare(schema);
    schema.add("fault", fault, "How to go wrong.");
  }

  MeasureTraits traits() const override {
    return {"own",
            true,
            false,
            {0, fault == "range" ? 0.9 : 1},
            fault == "mixing" ? Invariance::mixing : Invariance::rotation,
            true,
            true};
  }

  arma::mat prepare(const Layer& layer) const override {
    arma::mat values = to_matrix(layer);
    if (fault != "shift") {
      values.each_row() -= arma::mean(values);
    }
    if (fault == "dead") {
      values.each_row() %= arma::stddev(values) / arma::stddev(values);
    }
    if (fault == "order") {
      values.shed_col(0);
    }
    return fault == "rotation" ? arma::mat(arma::abs(values)) : values;
  }

  Similarity compare(const arma::mat& a, const arma::mat& b) const override {
    const auto size = [](const arma::mat& first, const arma::mat& second) {
      return arma::norm(first.t() * second, "fro");
    };
    const double value =
        size(a, b) * size(a, b) / size(a, a) / (size(b, b) + (fault == "scale" ? 1 : 0));
    return fault == "nan" ? NAN : (fault == "symmetry" && a.n_cols > b.n_cols ? value / 2 : value);
  }
};

} // namespace

STRATA_PLUGIN("fake.measure", FaultyMeasure);
