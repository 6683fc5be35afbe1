// The directed graph of how the scales of a system's unknowns depend on each other.
#pragma once

#include <cstddef>
#include <vector>

namespace strata {

/// An edge of the graph: the unknown `target` varies by `factor` when `source` varies by 1.
struct Gain {
  std::size_t source = 0, target = 0;
  double factor = 0;
};

/// Returns the maximum geometric mean of `gains` over all cycles, but at least 1. For u′ = v and
/// v′ = −u it is the phase, in radians, by which the solution advances over half of the interval.
double compute_loop_gain(std::size_t unknown_count, const std::vector<Gain>& gains);

/// Raises `scales[target]` to `scales[source] · factor / loop_gain` for each of `gains`, until no
/// scale changes.
void propagate_scales(const std::vector<Gain>& gains, double loop_gain,
                      std::vector<double>& scales);

} // namespace strata
