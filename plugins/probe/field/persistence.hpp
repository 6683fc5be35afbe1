#pragma once

#include <tuple>
#include <vector>

namespace probe {

/// A component (dimension 0) or a loop (1), with the distances at which it appears and ends.
struct Bar {
  int dimension;
  double birth, death;
};

/// The Vietoris–Rips persistence of points, from every pair's distance. The last component ends
/// at 1.
std::vector<Bar> persistence(int points,
                             const std::vector<std::tuple<int, int, double>>& distances);

} // namespace probe
