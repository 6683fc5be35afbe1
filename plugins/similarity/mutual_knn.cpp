#include <strata/similarity/neighbours.hpp>

namespace {

using namespace strata;

struct MutualKnn : NeighbourMeasure {
  static constexpr auto summary =
      "The share of each point's nearest neighbours that both layers agree on.";
  static constexpr auto details =
      "Nearness is by cosine, without centring. From 0 to 1; chance is k / points.";

  std::string method() const override { return "mutual k-NN"; }

  double point_score(const Neighbours& /*a*/, const Neighbours& /*b*/, std::size_t /*point*/,
                     std::span<const Shared> shared) const override {
    return static_cast<double>(shared.size()) / static_cast<double>(k);
  }
};

} // namespace

STRATA_PLUGIN("similarity.mutual_knn", MutualKnn);
