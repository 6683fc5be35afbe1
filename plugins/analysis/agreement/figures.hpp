#pragma once

#include <strata/findings/scores.hpp>

#include <array>

namespace agreement {

using namespace strata;

/// An item of each method, with equal values on the axes that both have.
struct Match {
  Labels labels;
  std::array<const LayerScores*, 2> sides;
  std::vector<Cell> layers; ///< Those that both score.
};

struct Costs {
  std::array<double, 2> total{};
  std::array<double, 2> added{}; ///< Beyond the trained networks that the method studies.
  double shared = 0;
};

/// The names of one side's methods: more than one if `over` gathers across measures.
std::string method_of(const std::vector<Match>& matches, std::size_t side);

Figure by_layer_figure(const std::vector<Match>& matches);
Figure against_figure(const std::vector<Match>& matches);
Figure costs_figure(const std::array<std::string, 2>& methods, const Costs& costs);

} // namespace agreement
