#include "sdk/reports/looks.hpp"
#include "sdk/reports/restyling.hpp"

#include <strata/reports/wording.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ranges>
#include <set>

namespace strata {
namespace {

void require_whole(const Panel& panel) {
  const auto& map = panel.map;
  if (map && (map->values.empty() || map->values.size() != map->columns * map->rows)) {
    throw Error("A heat map's values do not fill its rows and columns.");
  }
  for (const Series& series : panel.series) {
    const std::size_t count = series.x.size();
    if (series.y.size() != count || series.high.size() != series.low.size() ||
        (!series.low.empty() && series.low.size() != count) ||
        (!series.shades.empty() && series.shades.size() != count)) {
      throw Error(fmt::format("The series '{}' has lists of different lengths.", series.name));
    }
  }
}

bool is_lone_bar(const Panel& panel) {
  return !panel.map && panel.series.size() == 1 && panel.series[0].style == Series::Style::bars &&
         panel.series[0].x.size() == 1;
}

/// "Feature rockstar: log-odds 3.2."
std::string bar_as_sentence(const Panel& panel) {
  const Series& bar = panel.series[0];
  const auto tick = std::ranges::find(panel.x.ticks, bar.x[0], &Tick::position);
  const std::string range = bar.low.empty() ? ""
                                            : fmt::format(" [{}, {}]", to_short_text(bar.low[0]),
                                                          to_short_text(bar.high[0]));
  return fmt::format("{}{}{}: {} {}{}.", as_heading(panel.x.label),
                     panel.x.label.empty() ? "" : " ",
                     tick != panel.x.ticks.end() ? tick->label : to_short_text(bar.x[0]),
                     panel.y.label, to_short_text(bar.y[0]), range);
}

void fold_lone_bars(Figure& figure) {
  for (const Panel& panel : figure.panels) {
    if (is_lone_bar(panel)) {
      figure.caption += (figure.caption.empty() ? "" : " ") + bar_as_sentence(panel);
    }
  }
  std::erase_if(figure.panels, is_lone_bar);
}

/// Ticks such as "model.layers.7" become "7", and the axis's label tells the rest.
void drop_common_prefix(FigureAxis& axis) {
  const std::string prefix =
      common_prefix({std::from_range, std::views::transform(axis.ticks, &Tick::label)});
  if (prefix.empty()) {
    return;
  }
  for (Tick& tick : axis.ticks) {
    tick.label.erase(0, prefix.size());
  }
  axis.label += fmt::format("{}({}*)", axis.label.empty() ? "" : " ", prefix);
}

void put_in_words(Panel& panel) {
  for (FigureAxis* axis : {&panel.x, &panel.y}) {
    axis->label = in_words(axis->label);
    drop_common_prefix(*axis);
  }
  if (panel.map) {
    panel.map->label = in_words(panel.map->label);
  }
}

/// "layer" and 12, for "layer 12" or "layer=12".
std::optional<std::pair<std::string, double>> numbered(const std::string& name) {
  const std::size_t start = name.find_last_of("= ");
  if (start == std::string::npos) {
    return std::nullopt;
  }
  double number = 0;
  const char* end = name.data() + name.size();
  const auto [stop, fault] = std::from_chars(name.data() + start + 1, end, number);
  if (fault != std::errc() || stop != end || !std::isfinite(number)) {
    return std::nullopt;
  }
  return std::pair(name.substr(0, start), number);
}

/// Too many series for a legend, which differ in one number, take their colours from it.
void shade_numbered_series(Panel& panel) {
  std::set<std::string> groups;
  std::set<std::string> quantities;
  for (const std::string& name : names_of(panel)) {
    const auto number = numbered(*groups.insert(without_seed(name)).first);
    if (!number) {
      return;
    }
    quantities.insert(number->first);
  }
  if (groups.size() <= colour_count || quantities.size() != 1 || colour_scale(panel)) {
    return;
  }
  for (Series& series : panel.series) {
    if (is_result(series)) {
      series.shades.assign(series.x.size(), numbered(without_seed(series.name))->second);
      series.shade_label = in_words(*quantities.begin());
    }
  }
}

Interval covering(const Interval& a, const Interval& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

Interval colour_range(const Interval& extent, bool is_diverging) {
  const auto [low, high] = extent.low <= extent.high ? extent : Interval();
  const double reach = std::max(std::abs(low), std::abs(high));
  const Interval range = is_diverging ? Interval{-reach, reach} : Interval{low, high};
  const double room = range.high - range.low > 1e-5 * reach ? 0 : std::max(1e-3 * reach, 1e-30);
  return {range.low - room, range.high + room};
}

/// Maps of one label share their colours, unless the plugin has chosen them. Without a label,
/// nothing says that they show one quantity.
void share_colour_ranges(Figure& figure, const Restyling& restyling) {
  std::map<std::pair<std::string, bool>, Interval> extents;
  for (const Panel& panel : figure.panels) {
    if (panel.map && !panel.map->range) {
      const Interval own = extent_of(*panel.map);
      Interval& all =
          extents.try_emplace({panel.map->label, panel.map->diverging}, own).first->second;
      all = covering(all, own);
    }
  }
  for (Panel& panel : figure.panels) {
    if (!panel.map) {
      continue;
    }
    HeatMap& map = *panel.map;
    if (restyling.colour_ranges.contains(map.label)) {
      map.range = restyling.colour_ranges.at(map.label);
    } else if (restyling.colour_range) {
      map.range = restyling.colour_range;
    } else if (map.range) {
      map.range = colour_range(*map.range, false);
    } else if (map.label.empty()) {
      map.range = colour_range(extent_of(map), map.diverging);
    } else {
      map.range = colour_range(extents.at({map.label, map.diverging}), map.diverging);
    }
  }
}

/// So do plots of one quantity their vertical axis.
void share_vertical_ranges(Figure& figure) {
  std::map<std::pair<std::string, bool>, std::vector<Panel*>> alike;
  for (Panel& panel : figure.panels) {
    const bool has_points =
        std::ranges::any_of(panel.series, [](const Series& each) { return !each.x.empty(); });
    if (!panel.map && !panel.y.range && !panel.y.label.empty() && has_points) {
      alike[{panel.y.label, panel.y.log}].push_back(&panel);
    }
  }
  for (const auto& [quantity, panels] : alike) {
    Interval range = range_of(*panels.front(), false);
    for (const Panel* panel : panels) {
      range = covering(range, range_of(*panel, false));
    }
    for (Panel* panel : panels) {
      panel->y.range = range;
    }
  }
}

} // namespace

void make_drawable(Figure& figure, const Restyling& restyling) {
  std::ranges::for_each(figure.panels, require_whole);
  share_colour_ranges(figure, restyling);
}

Figure prepared(Figure figure, const Restyling& restyling) {
  std::ranges::for_each(figure.panels, put_in_words);
  make_drawable(figure, restyling);
  const auto is_clipped = [](const Panel& panel) {
    const Interval extent = panel.map ? extent_of(*panel.map) : Interval();
    return panel.map &&
           (extent.low < panel.map->range->low || extent.high > panel.map->range->high);
  };
  if ((restyling.colour_range || !restyling.colour_ranges.empty()) &&
      std::ranges::any_of(figure.panels, is_clipped)) {
    figure.caption += figure.caption.empty() ? "" : " ";
    figure.caption += "Some values lie beyond the colour scale, and have the colour of its end.";
  }
  fold_lone_bars(figure);
  std::ranges::for_each(figure.panels, shade_numbered_series);
  share_vertical_ranges(figure);
  if (!restyling.labels.empty()) {
    for_each_text(figure, [&](std::string& text) {
      if (const auto found = restyling.labels.find(text); found != restyling.labels.end()) {
        text = found->second;
      }
    });
  }
  return figure;
}

} // namespace strata
