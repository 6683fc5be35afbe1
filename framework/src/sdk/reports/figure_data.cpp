#include <strata/reports/drawing.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace strata {
namespace {

/// The double that prints as the float does.
Cell shortest(float value) {
  const std::string text = fmt::to_string(value);
  double number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return std::isfinite(value) ? Cell(number) : Cell();
}

/// The position of a map's cell along both axes.
std::vector<Cell> position(const HeatMap& map, std::size_t cell) {
  const auto along = [](const Interval& range, std::size_t index, std::size_t count) {
    const double share =
        count > 1 ? static_cast<double>(index) / static_cast<double>(count - 1) : 0;
    return shortest(static_cast<float>(std::lerp(range.low, range.high, share)));
  };
  return {along(map.x, cell % map.columns, map.columns),
          along(map.y, cell / map.columns, map.rows)};
}

std::string panel_name(const Figure& figure, const Panel& panel) {
  const std::string& label = panel.map ? panel.map->label : panel.y.label;
  return fmt::format("{}: {}", &panel - figure.panels.data() + 1,
                     panel.title.empty() ? label : panel.title);
}

/// Maps on one grid share their rows, which makes the file several times smaller.
Table side_by_side(const Figure& figure) {
  Table table(figure.name, {"x", "y"});
  for (const Panel& panel : figure.panels) {
    table.columns.push_back(panel_name(figure, panel));
  }
  const HeatMap& first = *figure.panels.front().map;
  for (std::size_t cell = 0; cell < first.values.size(); ++cell) {
    auto& row = table.rows.emplace_back(position(first, cell));
    for (const Panel& panel : figure.panels) {
      row.push_back(shortest(panel.map->values[cell]));
    }
  }
  return table;
}

} // namespace

Table figure_data(const Figure& figure) {
  const auto grid_of = [](const HeatMap& map) {
    return std::tuple(map.columns, map.rows, map.x.low, map.x.high, map.y.low, map.y.high);
  };
  if (!figure.panels.empty() && std::ranges::all_of(figure.panels, [&](const Panel& panel) {
        return panel.map && panel.series.empty() &&
               grid_of(*panel.map) == grid_of(*figure.panels[0].map);
      })) {
    return side_by_side(figure);
  }
  Table table(figure.name, {"panel", "series", "x", "y", "low", "high", "value"});
  for (const Panel& panel : figure.panels) {
    const std::string name = panel_name(figure, panel);
    for (const Series& series : panel.series) {
      for (std::size_t i = 0; i < series.x.size(); ++i) {
        const bool has_band = !series.low.empty();
        const auto tick = std::ranges::find(panel.x.ticks, series.x[i], &Tick::position);
        const bool is_name =
            tick != panel.x.ticks.end() && tick->label != to_short_text(series.x[i]);
        table.add({name, series.name, is_name ? Cell(tick->label) : Cell(series.x[i]),
                   series.y.at(i), has_band ? Cell(series.low.at(i)) : Cell(),
                   has_band ? Cell(series.high.at(i)) : Cell(),
                   series.shades.empty() ? Cell() : Cell(series.shades.at(i))});
      }
    }
    if (!panel.map) {
      continue;
    }
    for (std::size_t cell = 0; cell < panel.map->values.size(); ++cell) {
      const auto at = position(*panel.map, cell);
      table.add({name, panel.map->label, at[0], at[1], Cell(), Cell(),
                 shortest(panel.map->values[cell])});
    }
  }
  return table;
}

} // namespace strata
