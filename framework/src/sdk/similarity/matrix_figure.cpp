#include "sdk/similarity/matrix_figure.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace strata {
namespace {

/// Members fall into runs by their first label, such as the source's position. Each run gets a tick
/// in its middle, and a rule between it and the next.
FigureAxis grouped_axis(const std::vector<Member>& side, std::vector<double>& rules) {
  const bool by_layer = side.front().network == side.back().network;
  const auto group = [&](std::size_t i) {
    return by_layer ? side[i].layer.name : side[i].labels->front().value;
  };
  FigureAxis axis{by_layer ? "layer" : side.front().labels->front().column};
  for (std::size_t start = 0, end = 1; end <= side.size(); ++end) {
    if (end == side.size() || group(end) != group(start)) {
      axis.ticks.push_back({static_cast<double>(start + end + 1) / 2, to_short_text(group(start))});
      if (end < side.size() && end - start > 1) {
        rules.push_back(static_cast<double>(end) + 0.5);
      }
      start = end;
    }
  }
  return axis;
}

/// A network is so much more like itself than like any other that it would take all the colours.
std::optional<Interval> range_off_diagonal(const HeatMap& map) {
  Interval range{HUGE_VAL, -HUGE_VAL};
  for (std::size_t i = 0; i < map.values.size(); ++i) {
    if (i % (map.columns + 1) != 0 && !std::isnan(map.values[i])) {
      range = {std::min<double>(range.low, map.values[i]),
               std::max<double>(range.high, map.values[i])};
    }
  }
  return range.low <= range.high ? std::optional(range) : std::nullopt;
}

/// Sums grow with a layer's dimensions. As shares of a network's with itself, layers compare.
void divide_by_diagonal(HeatMap& map) {
  std::vector<double> own(map.rows);
  for (std::size_t i = 0; i < map.rows; ++i) {
    own[i] = map.values[i * (map.columns + 1)];
  }
  for (std::size_t row = 0; row < map.rows; ++row) {
    for (std::size_t column = 0; column < map.columns; ++column) {
      const double both = std::sqrt(own[row] * own[column]);
      float& value = map.values[row * map.columns + column];
      value = both > 0 ? static_cast<float>(value / both) : NAN;
    }
  }
}

void share_range(Figure& figure) {
  if (std::ranges::any_of(figure.panels, [](const Panel& panel) { return !panel.map->range; })) {
    for (Panel& panel : figure.panels) {
      panel.map->range.reset(); // A reporter then shares the whole range.
    }
    return;
  }
  Interval all{HUGE_VAL, -HUGE_VAL};
  for (const Panel& panel : figure.panels) {
    all = {std::min(all.low, panel.map->range->low), std::max(all.high, panel.map->range->high)};
  }
  for (Panel& panel : figure.panels) {
    panel.map->range = all;
  }
}

} // namespace

Figure matrix_figure(const Pairs& pairs, const std::vector<SimilarityMatrix>& matrices) {
  // Only generality goes by the sum, and it compares a set of networks with itself, layer by layer.
  const bool draws_sum = pairs.has_sum() && pairs.against_itself && !pairs.crosses_layers;
  Figure figure{"matrices",
                fmt::format("{} of all pairs, by {}", pairs.is_distance ? "Distance" : "Similarity",
                            pairs.method),
                fmt::format("Each cell is one pair of {}.{}{}",
                            draws_sum ? "networks: the sum of their canonical correlations, over "
                                        "the geometric mean of each one's with itself"
                                      : "layers",
                            pairs.is_distance ? " Less is more alike." : "",
                            pairs.side_a.size() > 1 || pairs.side_b.size() > 1
                                ? " Lines divide any groups of networks. The colours need not "
                                  "reach a network's value with itself."
                                : "")};
  for (const SimilarityMatrix& matrix : matrices) {
    HeatMap map{pairs.is_distance ? "distance" : "similarity", matrix.b.size(), matrix.a.size()};
    if (pairs.is_distance) {
      map.label = "distance";
    }
    map.x = {1, static_cast<double>(map.columns)};
    map.y = {1, static_cast<double>(map.rows)};
    for (const Similarity& entry : matrix.entries) {
      map.values.push_back(
          static_cast<float>(draws_sum ? entry.sum.value_or(entry.value) : entry.value));
    }
    if (draws_sum && map.rows == map.columns) {
      divide_by_diagonal(map);
    }
    if (matrix.layer && matrix.a.size() > 3 && matrix.a[0].labels == matrix.b[0].labels) {
      map.range = range_off_diagonal(map);
    }
    Panel& panel = figure.panels.emplace_back();
    panel.title = matrix.layer ? "Layer " + to_text(*matrix.layer) : "";
    panel.x = grouped_axis(matrix.b, map.x_rules);
    panel.y = grouped_axis(matrix.a, map.y_rules);
    if (!matrix.layer) {
      panel.x.label += " of b";
      panel.y.label += " of a";
    }
    panel.map = std::move(map);
  }
  share_range(figure);
  return figure;
}

} // namespace strata
