#include <strata/similarity/neighbours.hpp>

namespace {

using namespace strata;

struct RankSimilarity : NeighbourMeasure {
  static constexpr auto summary =
      "Whether the neighbours that two layers share come in the same order.";
  static constexpr auto details =
      "For a point's m shared neighbours, with ranks r and s from 1, it is the sum of "
      "2 / ((1 + |r − s|)(r + s)), over 1 + 1/2 + .. + 1/m; and 0 if there are none. `value` is "
      "the mean over the points, from 0 to 1. Nearness is by cosine, without centring.";

  std::string method() const override { return "rank similarity"; }

  double point_score(const Neighbours& /*a*/, const Neighbours& /*b*/, std::size_t /*point*/,
                     std::span<const Shared> shared) const override {
    double sum = 0;
    double most = 0;
    for (std::size_t i = 0; i < shared.size(); ++i) {
      const auto rank_a = static_cast<double>(shared[i].in_a + 1);
      const auto rank_b = static_cast<double>(shared[i].in_b + 1);
      sum += 2 / ((1 + std::abs(rank_a - rank_b)) * (rank_a + rank_b));
      most += 1 / static_cast<double>(i + 1);
    }
    return shared.empty() ? 0 : sum / most;
  }
};

} // namespace

STRATA_PLUGIN("similarity.rank_similarity", RankSimilarity);
