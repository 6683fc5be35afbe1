#include <strata/similarity/kernel.hpp>

#include <fmt/format.h>

namespace {

using namespace strata;

/// The median of all n² squared distances, with the n zeros of the diagonal (Kornblith et al.).
double median_square(arma::vec below, std::size_t points) {
  const auto at = [&](std::size_t rank) {
    if (rank < points) {
      return 0.0;
    }
    return below[(rank - points) / 2]; // Each is there twice.
  };
  const std::size_t upper = points * points / 2;
  const std::size_t lower = (points * points - 1) / 2;
  double* middle = below.begin() + (upper - points) / 2;
  std::nth_element(below.begin(), middle, below.end());
  if (middle != below.begin()) {
    std::iter_swap(middle - 1, std::max_element(below.begin(), middle));
  }
  return (at(lower) + at(upper)) / 2;
}

/// exp(−d² / 2σ²), centred, where σ is `bandwidth` times the median distance.
Kernel gaussian_kernel(const Layer& layer, double bandwidth) {
  const arma::vec squares = squared_distances_below(Centred(layer));
  const double median = median_square(squares, layer.points);
  if (median == 0) {
    throw Error("Most of its points coincide, so the median distance is 0 and an RBF kernel has no "
                "width. Leave out any padding with a `mask`, or use the linear kernel.");
  }
  const double rate = -1 / (2 * bandwidth * bandwidth * median);
  // Less 1, which centring takes off anyway, a wide kernel keeps its digits in a float.
  return Kernel::centred(layer.points, [&](std::size_t first, std::span<float> row) {
    std::ranges::transform(
        std::span(&squares[first], row.size()), row.begin(),
        [rate](double square) { return static_cast<float>(std::exp(rate * square) - 1); });
  });
}

struct Cka : KernelMeasure {
  static constexpr auto summary = "Centred kernel alignment, linear or RBF.";
  static constexpr auto details =
      "It is at most 1. Debiased, it is near 0 for independent noise and can be slightly negative. "
      "The biased form scores wide noise near 1.";
  static constexpr auto example = "of = \"@activations\"\nover = [\"seed\"]";

  std::string kernel = "linear";
  bool debiased = true;
  double bandwidth = 1;
  std::size_t sample = 2000;

  void declare(Schema& schema) override {
    Measure::declare(schema);
    schema
        .add("kernel", kernel,
             "How points are compared within a layer: by their dot product, or by a Gaussian of "
             "their distance.")
        .one_of({"linear", "rbf"});
    schema.add("debiased", debiased, "Use the unbiased estimate of HSIC.");
    schema.add("bandwidth", bandwidth, "The RBF's σ, as a multiple of the median distance.")
        .within(0.01, 100);
    schema.add("sample", sample, "The most points that an RBF kernel takes.")
        .within(4, Kernel::most_points);
  }

  MeasureTraits traits() const override {
    const std::string form = kernel == "rbf" ? fmt::format("RBF, bandwidth={}", bandwidth) : kernel;
    return {.method = "CKA",
            .symmetric = true,
            .range = {debiased ? -1.0 : 0.0, 1},
            .invariance = Invariance::rotation,
            .ignores_scale = true,
            .ignores_shift = true,
            .most_points = kernel == "rbf" ? std::optional(sample) : std::nullopt,
            .variant = form + (debiased ? ", debiased" : ", biased")};
  }

  bool is_debiased() const override { return debiased; }

  /// A linear kernel costs more to make than its features do, but may cost less in each pair. All
  /// layers with the same points get the same answer.
  bool keeps_whole(std::size_t points) const {
    // Beside its products, a layer's pass through memory costs about so many operations a number.
    constexpr double pass = 60;
    const Workload& work = workload();
    if (points > Kernel::most_points) {
      return false;
    }
    if (kernel == "rbf" || work.widest == 0 || work.widest > points) {
      return true;
    }
    const auto n = static_cast<double>(points);
    const double width = std::sqrt(work.mean_square_width);
    const auto uses = static_cast<double>(1 + work.resamples + work.permutations);
    const double whole = n * n * (width + pass + uses * (2 * work.pairs_per_layer + pass));
    const double features = n * width * uses * (width * (2 * work.pairs_per_layer + 1) + 4 * pass);
    return whole < features;
  }

  Kernel kernel_of(const Layer& layer) const override {
    if (kernel == "rbf") {
      return gaussian_kernel(layer, bandwidth);
    }
    if (keeps_whole(layer.points)) {
      return Kernel::linear(layer);
    }
    if (layer.neurons() > Kernel::most_points) {
      throw Error("CKA needs at most 8192 of either points or neurons. Pool the positions.");
    }
    return Kernel::of_features(layer);
  }

  /// Fewer points have another median, and so another width.
  std::optional<Kernel> subset(const Kernel& layer, const Selection& points) const override {
    return kernel == "rbf" ? std::nullopt : layer.subset(points);
  }

  double prepared_bytes(const Layer& layer) const override {
    return keeps_whole(layer.points)
               ? KernelMeasure::prepared_bytes(layer)
               : Comparison::prepared_bytes(layer); // NOLINT(*-parent-virtual-call)
  }
};

} // namespace

STRATA_PLUGIN("similarity.cka", Cka);
