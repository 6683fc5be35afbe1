// Descriptive statistics. Sums run from the first value to the last, so results are reproducible.
#pragma once

#include <span>
#include <vector>

namespace strata {

/// Returns the arithmetic mean of `values`, or NaN if there are none.
double compute_mean(std::span<const double> values);
/// Returns the mean of the squares of `values`, or NaN if there are none.
double compute_mean_square(std::span<const double> values);
/// Returns the root mean square of `values`, or NaN if there are none.
double compute_rms(std::span<const double> values);
/// Returns the rank of each of `values`, from 1 for the smallest. Equal values get the mean of
/// their ranks. No value may be NaN.
std::vector<double> compute_average_ranks(std::span<const double> values);

/// Ranks `count` values that the caller has sorted. `is_tied(index)` returns whether the value at
/// `index` ties with its predecessor. Calls `visit(first, end, rank)` for each maximal range
/// [`first`, `end`) of tied values, with their average `rank`, counted from 1.
template <class IsTied, class Visit>
void visit_tie_groups(std::size_t count, const IsTied& is_tied, const Visit& visit) {
  for (std::size_t first = 0, end = 1; first < count; ++end) {
    if (end == count || !is_tied(end)) {
      visit(first, end, static_cast<double>(first + 1 + end) / 2);
      first = end;
    }
  }
}

} // namespace strata
