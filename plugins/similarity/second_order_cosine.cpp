#include <strata/similarity/neighbours.hpp>

namespace {

using namespace strata;

/// The cosine of two vectors that are given entry by entry. Two of length 0 are the same.
struct Cosine {
  double product = 0, squares_a = 0, squares_b = 0;

  void add(double a, double b) {
    product += a * b;
    squares_a += a * a;
    squares_b += b * b;
  }
  double value() const {
    if (squares_a == 0 || squares_b == 0) {
      return squares_a == squares_b ? 1 : 0;
    }
    return product / std::sqrt(squares_a * squares_b);
  }
};

struct SecondOrderCosine : NeighbourMeasure {
  static constexpr auto summary =
      "Whether each point lies as far from its neighbours in both layers.";
  static constexpr auto details =
      "A point has in each layer a vector of cosine distances to all that are among its k nearest "
      "in either. `value` is the mean cosine between the two vectors, from 0 to 1.";

  std::string method() const override { return "second-order cosine"; }
  bool needs_distances() const override { return true; }

  double point_score(const Neighbours& a, const Neighbours& b, std::size_t point,
                     std::span<const Shared> shared) const override {
    Cosine cosine;
    for (const auto& [in_a, in_b] : shared) {
      cosine.add(a.of(point)[in_a].distance, b.of(point)[in_b].distance);
    }
    for (std::size_t place = 0; place < k; ++place) {
      if (!std::ranges::contains(shared, place, &Shared::in_a)) {
        const auto [distance, other] = a.of(point)[place];
        cosine.add(distance, b.distance(point, other));
      }
      if (!std::ranges::contains(shared, place, &Shared::in_b)) {
        const auto [distance, other] = b.of(point)[place];
        cosine.add(a.distance(point, other), distance);
      }
    }
    return cosine.value();
  }
};

} // namespace

STRATA_PLUGIN("similarity.second_order_cosine", SecondOrderCosine);
