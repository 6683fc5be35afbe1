#include "topology.hpp"

#include <strata/similarity/distances.hpp>

#include <set>

namespace probe {
namespace {

using strata::distances_from;

constexpr std::size_t most_landmarks = 200;
constexpr arma::uword most_dimensions = 128;
constexpr double rounding = 1e-9; ///< Distances that differ by this share are ties.

/// A point with n neighbours in the domain keeps those that are among its n nearest here.
std::optional<double> neighbours_kept(const arma::mat& points, const strata::FieldDomain& domain) {
  std::vector<std::set<std::size_t>> neighbours(points.n_rows);
  for (const auto& [a, b] : domain.neighbours) {
    if (a != b) {
      neighbours[a].insert(b);
      neighbours[b].insert(a);
    }
  }
  arma::running_stat<double> kept;
  for (std::size_t point = 0; point < points.n_rows; ++point) {
    const arma::vec apart = distances_from(points, point);
    for (const std::size_t other : neighbours[point]) {
      kept(arma::accu(apart < apart[other] * (1 - rounding)) <= neighbours[point].size() ? 1 : 0);
    }
  }
  return kept.count() > 0 ? std::optional(kept.mean()) : std::nullopt;
}

} // namespace

std::int64_t Topology::count(int dimension) const {
  return std::ranges::count_if(bars, [&](const Bar& bar) {
    return bar.dimension == dimension && bar.death - bar.birth > lasting;
  });
}

Topology topology(const arma::mat& embedding, const strata::FieldDomain& domain) {
  const arma::mat points = embedding.head_cols(std::min(embedding.n_cols, most_dimensions));
  // Each landmark is the point that is farthest from those before it.
  arma::vec nearest(points.n_rows, arma::fill::value(arma::datum::inf));
  std::vector<arma::uword> landmarks;
  std::vector<std::tuple<int, int, double>> pairs;
  double diameter = 0;
  while (landmarks.size() < most_landmarks && nearest.max() > 0) {
    const arma::vec apart = distances_from(points, nearest.index_max());
    for (std::size_t i = 0; i < landmarks.size(); ++i) {
      pairs.emplace_back(i, landmarks.size(), apart[landmarks[i]]);
    }
    landmarks.push_back(nearest.index_max());
    nearest = arma::min(nearest, apart);
    diameter = std::max(diameter, apart.max());
  }
  for (auto& pair : pairs) {
    std::get<2>(pair) /= diameter;
  }
  return {neighbours_kept(points, domain), persistence(static_cast<int>(landmarks.size()), pairs)};
}

} // namespace probe
