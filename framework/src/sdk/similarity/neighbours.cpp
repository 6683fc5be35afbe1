#include "sdk/similarity/point_products.hpp"

#include <strata/similarity/neighbours.hpp>

#include <fmt/format.h>

#include <numeric>

namespace strata {
namespace {

using Neighbour = Neighbours::Neighbour;

constexpr std::uint32_t absent = ~std::uint32_t{0};
/// Lists so much longer than k nearly always hold k points of a random half.
constexpr std::size_t spare_factor = 4;
/// Distances are multiples of this, so that a tie does not hang on the order of a sum.
constexpr double resolution = 0x1p-46;

double distance_at(double cosine) {
  constexpr double rounder = 0x1.8p52 * resolution; // Its last bit is the resolution.
  return std::max(0.0, 1 - ((cosine + rounder) - rounder));
}

/// For each point, its nearest others so far.
class Search {
public:
  Search(std::size_t points, std::size_t depth)
      : found(points * depth, {3, absent}), depth_(depth), bars_(points, -2) {}

  /// `cosines` are those of the point with earlier ones, from `first` on.
  void meet(std::size_t point, std::size_t first, std::span<const double> cosines) {
    // Few pass, so they are listed without a branch and then offered.
    std::array<std::uint32_t, batch> passed; // NOLINT(*-member-init): only `count` are read.
    for (std::size_t start = 0; start < cosines.size(); start += batch) {
      const double own_bar = bars_[point];
      std::size_t count = 0;
      for (std::size_t i = start; i < std::min(start + batch, cosines.size()); ++i) {
        passed[count] = static_cast<std::uint32_t>(i);
        count += cosines[i] >= std::min(own_bar, bars_[first + i]) ? 1 : 0;
      }
      for (const std::size_t i : std::span(passed).first(count)) {
        offer(point, first + i, cosines[i]);
        offer(first + i, point, cosines[i]);
      }
    }
  }

  std::vector<Neighbour> found;

private:
  static constexpr std::size_t batch = 64;

  // A point meets the others in rising order, so of two that tie the later goes behind.
  void offer(std::size_t point, std::size_t other, double cosine) {
    if (cosine < bars_[point]) {
      return;
    }
    Neighbour* list = &found[point * depth_];
    const double distance = distance_at(cosine);
    std::size_t place = depth_ - 1;
    if (distance >= list[place].distance) {
      return;
    }
    for (; place > 0 && distance < list[place - 1].distance; --place) {
      list[place] = list[place - 1];
    }
    list[place] = {distance, static_cast<std::uint32_t>(other)};
    bars_[point] = 1 - list[depth_ - 1].distance;
  }

  std::size_t depth_;
  std::vector<double> bars_; ///< The cosine below which a point need not be offered.
};

/// For each of `all` points, its place among `points`.
std::vector<std::uint32_t> places_among(const std::vector<std::size_t>& points, std::size_t all) {
  std::vector<std::uint32_t> places(all, absent);
  for (std::size_t i = 0; i < points.size(); ++i) {
    places[points[i]] = static_cast<std::uint32_t>(i);
  }
  return places;
}

void require_more_points(std::size_t points, std::size_t k) {
  if (points <= k) {
    throw TooFewPoints(fmt::format("{} points are too few for `k` = {} neighbours.", points, k));
  }
}

} // namespace

struct Neighbours::Source {
  arma::mat directions; ///< A column of length 1 for each point, if they are kept.
  std::size_t depth = 0;
  std::vector<Neighbour> nearest; ///< Longer lists, if there will be subsets.
};

Neighbours::Neighbours(const Layer& layer, std::size_t k, bool keeps_points, bool will_subset)
    : k_(k), origins_(layer.points) {
  require_more_points(layer.points, k);
  arma::mat values = to_matrix(layer);
  const arma::vec norms = point_norms(values);
  values.each_col() /= norms + (norms == 0);

  auto source = std::make_shared<Source>();
  source->depth = will_subset ? std::min(spare_factor * k + 8, layer.points - 1) : k;
  Search search(layer.points, source->depth);
  const PointProducts<double> products(values);
  for (std::size_t band = 0; band < products.bands(); ++band) {
    products.visit_band(band, [&](std::size_t point, std::size_t first, auto cosines) {
      search.meet(point, first, cosines.first(std::min(cosines.size(), point - first)));
    });
  }
  std::ranges::iota(origins_, 0);
  nearest_.reserve(layer.points * k);
  for (std::size_t point = 0; point < layer.points; ++point) {
    nearest_.append_range(std::span(search.found).subspan(point * source->depth, k));
  }
  if (keeps_points || will_subset) {
    source->directions = values.t();
  }
  if (will_subset) {
    source->nearest = std::move(search.found);
  }
  source_ = std::move(source);
}

Neighbours::Neighbours(const Neighbours& whole, const std::vector<std::size_t>& points)
    : k_(whole.k_), source_(whole.source_), origins_(points) {
  nearest_.reserve(points.size() * k_);
}

double Neighbours::distance(std::size_t point, std::size_t other) const {
  const arma::mat& directions = source_->directions;
  return distance_at(
      arma::dot(directions.unsafe_col(origins_[point]), directions.unsafe_col(origins_[other])));
}

Neighbours Neighbours::permuted(const std::vector<std::size_t>& order) const {
  const std::vector<std::uint32_t> places = places_among(order, points());
  Neighbours made(*this, order);
  for (const std::size_t point : order) {
    for (const Neighbour& near : of(point)) {
      made.nearest_.push_back({near.distance, places[near.point]});
    }
  }
  return made;
}

std::optional<Neighbours> Neighbours::subset(const std::vector<std::size_t>& points) const {
  if (source_->nearest.empty()) {
    return std::nullopt;
  }
  require_more_points(points.size(), k_);
  const std::vector<std::uint32_t> places = places_among(points, this->points());
  Neighbours made(*this, points);
  std::vector<Neighbour> left;
  for (std::size_t point = 0; point < points.size(); ++point) {
    left.clear();
    for (const Neighbour& near :
         std::span(source_->nearest).subspan(points[point] * source_->depth, source_->depth)) {
      if (places[near.point] != absent && left.size() < k_) {
        left.push_back({near.distance, places[near.point]});
      }
    }
    if (left.size() < k_) { // Its list has run out, so it is searched for anew.
      left.clear();
      for (std::uint32_t other = 0; other < points.size(); ++other) {
        left.push_back({other == point ? HUGE_VAL : made.distance(point, other), other});
      }
      std::ranges::partial_sort(left, left.begin() + static_cast<std::ptrdiff_t>(k_));
    }
    made.nearest_.append_range(std::span(left).first(k_));
  }
  return made;
}

void NeighbourMeasure::declare(Schema& schema) {
  Measure::declare(schema);
  schema.add("k", k, "How many nearest neighbours of each point count.").within(1, 1000);
  schema.add("sample", sample_, "The most points to take. Of more, a fixed random sample is used.")
      .within(2, 1e6);
}

MeasureTraits NeighbourMeasure::traits() const {
  return {.method = method(),
          .symmetric = true,
          .invariance = Invariance::rotation,
          .ignores_scale = true,
          .most_points = sample_,
          .variant = fmt::format("k={}", k)};
}

Neighbours NeighbourMeasure::prepare(const Layer& layer) const {
  return {layer, k, needs_distances(), workload().resamples > 0};
}

Similarity NeighbourMeasure::compare(const Neighbours& a, const Neighbours& b) const {
  std::vector<std::uint32_t> places_in_b(a.points(), absent);
  std::vector<Shared> shared(k);
  double sum = 0;
  for (std::size_t point = 0; point < a.points(); ++point) {
    for (std::uint32_t place = 0; place < k; ++place) {
      places_in_b[b.of(point)[place].point] = place;
    }
    std::size_t count = 0;
    for (std::size_t place = 0; place < k; ++place) {
      const std::uint32_t in_b = places_in_b[a.of(point)[place].point];
      shared[count] = {place, in_b};
      count += in_b != absent ? 1 : 0;
    }
    for (const Neighbour& near : b.of(point)) {
      places_in_b[near.point] = absent;
    }
    sum += point_score(a, b, point, std::span(shared).first(count));
  }
  return std::min(1.0, sum / static_cast<double>(a.points()));
}

std::optional<Neighbours> NeighbourMeasure::permuted(const Neighbours& layer,
                                                     const Selection& order) const {
  return layer.permuted(*order);
}

std::optional<Neighbours> NeighbourMeasure::subset(const Neighbours& layer,
                                                   const Selection& points) const {
  return layer.subset(*points);
}

double NeighbourMeasure::prepared_bytes(const Layer& layer) const {
  const std::size_t listed = workload().resamples > 0 ? (spare_factor + 1) * k : k;
  return static_cast<double>(layer.points *
                             (listed * sizeof(Neighbour) + layer.neurons() * sizeof(double)));
}

} // namespace strata
