#include <strata/numerics/statistics.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace strata {

double compute_mean(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double compute_mean_square(std::span<const double> values) {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0) /
         static_cast<double>(values.size());
}

double compute_rms(std::span<const double> values) {
  return std::sqrt(compute_mean_square(values));
}

std::vector<double> compute_average_ranks(std::span<const double> values) {
  std::vector<std::size_t> order(values.size());
  std::ranges::iota(order, 0);
  std::ranges::sort(order, {}, [&](std::size_t index) { return values[index]; });
  std::vector<double> ranks(values.size());
  visit_tie_groups(
      values.size(),
      [&](std::size_t index) { return values[order[index]] == values[order[index - 1]]; },
      [&](std::size_t first, std::size_t end, double rank) {
        for (std::size_t index = first; index < end; ++index) {
          ranks[order[index]] = rank;
        }
      });
  return ranks;
}

} // namespace strata
