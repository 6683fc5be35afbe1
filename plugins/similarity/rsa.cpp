#include <strata/numerics/statistics.hpp>
#include <strata/similarity/kernel.hpp>

#include <boost/sort/spreadsort/integer_sort.hpp>

#include <bit>

namespace {

using namespace strata;

constexpr int index_bits = 24;

/// The ranks of the pairs' distances, less their mean and of norm 1. Ties share their mean rank.
std::vector<float> ranks_of(const arma::vec& squares) {
  // Positive doubles sort as their bits do. The last ones are rounding noise, and hold the pair.
  std::vector<std::uint64_t> keys;
  keys.reserve(squares.size());
  for (const double square : squares) {
    keys.push_back(std::bit_cast<std::uint64_t>(square) << 1 >> index_bits << index_bits |
                   keys.size());
  }
  boost::sort::spreadsort::integer_sort(keys.begin(), keys.end());
  std::vector<float> ranks(keys.size());
  double norm = 0;
  const auto is_tied = [&](std::size_t index) {
    return (keys[index] >> index_bits) <= (keys[index - 1] >> index_bits) + 1;
  };
  visit_tie_groups(keys.size(), is_tied, [&](std::size_t first, std::size_t end, double rank) {
    // Twice the rank's difference from the mean rank, which is an integer.
    const double centered_rank = 2 * rank - static_cast<double>(keys.size() + 1);
    norm += static_cast<double>(end - first) * centered_rank * centered_rank;
    for (std::size_t index = first; index < end; ++index) {
      ranks[keys[index] % (1 << index_bits)] = static_cast<float>(centered_rank);
    }
  });
  if (norm == 0) {
    throw Error("All of its points are equally far apart, so the distances have no order.");
  }
  for (float& rank : ranks) {
    rank = static_cast<float>(rank / std::sqrt(norm));
  }
  return ranks;
}

struct Rsa : KernelMeasure {
  static constexpr auto summary = "Representational similarity: do the same points lie far apart?";
  static constexpr auto details =
      "Spearman's correlation of the Euclidean distances between points, from −1 to 1.";
  static constexpr auto example = "of = \"@activations\"\nover = [\"seed\"]";

  std::size_t sample = 2000;

  void declare(Schema& schema) override {
    Measure::declare(schema);
    schema.add("sample", sample, "The most points to take. Of more, a fixed random sample is used.")
        .within(3, 5000);
  }

  MeasureTraits traits() const override {
    return {.method = "RSA",
            .symmetric = true,
            .range = {-1, 1},
            .invariance = Invariance::rotation,
            .ignores_scale = true,
            .ignores_shift = true,
            .most_points = sample,
            .variant = "Spearman, Euclidean"};
  }

  bool is_debiased() const override { return false; }

  Kernel kernel_of(const Layer& layer) const override {
    const std::vector<float> ranks = ranks_of(squared_distances_below(Centred(layer)));
    return Kernel::filled(layer.points, [&](std::size_t first, std::span<float> row) {
      std::copy_n(&ranks[first], row.size(), row.begin());
    });
  }

  /// Fewer points have other ranks.
  std::optional<Kernel> subset(const Kernel& /*layer*/,
                               const Selection& /*points*/) const override {
    return std::nullopt;
  }
};

} // namespace

STRATA_PLUGIN("similarity.rsa", Rsa);
