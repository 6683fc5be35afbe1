#include "correlation.hpp"

#include <strata/findings/statistics.hpp>
#include <strata/numerics/statistics.hpp>

#include <algorithm>
#include <ranges>

namespace agreement {
using namespace strata;
namespace {

constexpr std::size_t fewest_cases = 5;

/// Returns the average ranks of the scores of `points` on `side`, minus their mean.
std::vector<double> compute_centered_ranks(const std::vector<Scores>& points, std::size_t side) {
  const std::vector<double> scores(
      std::from_range,
      std::views::transform(points, [side](const Scores& point) { return point.at(side); }));
  std::vector<double> ranks = compute_average_ranks(scores);
  const double mean_rank = compute_mean(ranks);
  for (double& rank : ranks) {
    rank -= mean_rank;
  }
  return ranks;
}

std::optional<double> mean_correlation(const std::vector<Cases>& layers,
                                       std::optional<std::size_t> without) {
  std::vector<double> correlations;
  for (const Cases& cases : layers) {
    std::vector<Scores> points;
    for (std::size_t i = 0; i < cases.size(); ++i) {
      if (cases[i] && i != without) {
        points.push_back(*cases[i]);
      }
    }
    if (const auto correlation = rank_correlation(points)) {
      correlations.push_back(*correlation);
    }
  }
  return correlations.empty() ? std::nullopt : std::optional(compute_mean(correlations));
}

} // namespace

std::optional<double> rank_correlation(const std::vector<Scores>& points) {
  const auto a = compute_centered_ranks(points, 0);
  const auto b = compute_centered_ranks(points, 1);
  double ab = 0;
  double aa = 0;
  double bb = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    ab += a[i] * b[i];
    aa += a[i] * a[i];
    bb += b[i] * b[i];
  }
  return aa * bb > 0 ? std::optional(ab / std::sqrt(aa * bb)) : std::nullopt;
}

// In Fisher's z = atanh r, one layer's has the variance (1 + r²/2) / (n − 3), after Bonett and
// Wright. Layers of one case are not independent, which a jackknife over the cases allows for.
Reading correlation_within(const std::vector<Cases>& layers) {
  const std::optional<double> value = mean_correlation(layers, std::nullopt);
  std::size_t cases = layers.front().size();
  for (const Cases& each : layers) {
    cases = std::min(cases, each.size() - std::ranges::count(each, std::optional<Scores>()));
  }
  if (!value || cases < fewest_cases) {
    return {value};
  }
  const auto n = static_cast<double>(cases);
  const double most = 1 - 6 / (n * n * n - n); // Half a swap of ranks short of perfect.
  const auto fisher = [most](double r) { return std::atanh(std::clamp(r, -most, most)); };
  constexpr double many = 1e6;
  double reach = reach_at(many) * std::sqrt((1 + *value * *value / 2) / (n - 3) /
                                            static_cast<double>(layers.size()));
  if (layers.size() > 1) {
    Jackknifed z{fisher(*value)};
    for (std::size_t i = 0; i < layers.front().size(); ++i) {
      z.parts.push_back(fisher(mean_correlation(layers, i).value_or(0)));
    }
    reach = std::max(reach, reach_at(n - 1) * z.standard_error());
  }
  return {value, Interval{std::min(*value, std::tanh(fisher(*value) - reach)),
                          std::max(*value, std::tanh(fisher(*value) + reach))}};
}

} // namespace agreement
