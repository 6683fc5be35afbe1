#include <strata/similarity/neighbours.hpp>

namespace {

using namespace strata;

struct Jaccard : NeighbourMeasure {
  static constexpr auto summary = "How far each point's two sets of nearest neighbours overlap.";
  static constexpr auto details =
      "The mean over the points of the sets' intersection, as a share of their union. Nearness is "
      "by cosine, without centring. From 0 to 1.";

  std::string method() const override { return "Jaccard"; }

  double point_score(const Neighbours& /*a*/, const Neighbours& /*b*/, std::size_t /*point*/,
                     std::span<const Shared> shared) const override {
    return static_cast<double>(shared.size()) / static_cast<double>(2 * k - shared.size());
  }
};

} // namespace

STRATA_PLUGIN("similarity.jaccard", Jaccard);
