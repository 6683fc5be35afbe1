#include <strata/similarity/kernel.hpp>

namespace {

using namespace strata;

struct DistanceCorrelation : KernelMeasure {
  static constexpr auto summary = "Székely's distance correlation, which sees any dependence.";
  static constexpr auto details =
      "The square root of the cosine between the layers' double-centred Euclidean distances. It is "
      "at most 1. Debiased, that cosine is near 0 for independent noise, and the root keeps its "
      "sign. The biased form scores wide noise near 1.";
  static constexpr auto example = "of = \"@activations\"\nover = [\"seed\"]";

  bool debiased = true;
  std::size_t sample = 2000;

  void declare(Schema& schema) override {
    Measure::declare(schema);
    schema.add("debiased", debiased, "Use the unbiased estimate of the distance covariance.");
    schema.add("sample", sample, "The most points to take. Of more, a fixed random sample is used.")
        .within(4, Kernel::most_points);
  }

  MeasureTraits traits() const override {
    return {.method = "distance correlation",
            .symmetric = true,
            .range = {debiased ? -1.0 : 0.0, 1},
            .invariance = Invariance::rotation,
            .ignores_scale = true,
            .ignores_shift = true,
            .most_points = sample,
            .variant = debiased ? "debiased" : "biased"};
  }

  bool is_debiased() const override { return debiased; }

  Kernel kernel_of(const Layer& layer) const override {
    const arma::vec squares = squared_distances_below(Centred(layer));
    const double scale = 1 / arma::mean(squares);
    return Kernel::centred(layer.points, [&](std::size_t first, std::span<float> row) {
      std::ranges::transform(
          std::span(&squares[first], row.size()), row.begin(),
          [scale](double square) { return std::sqrt(static_cast<float>(scale * square)); });
    });
  }

  double value_at(double alignment) const override {
    return std::copysign(std::sqrt(std::abs(alignment)), alignment);
  }
};

} // namespace

STRATA_PLUGIN("similarity.distance_correlation", DistanceCorrelation);
