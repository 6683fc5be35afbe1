#include <strata/reports/drawing.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace strata {
namespace {

std::optional<Interval> extent(const Panel& panel, bool is_x) {
  std::vector<double> values;
  for (const Series& series : panel.series) {
    for (const auto* part :
         is_x ? std::vector{&series.x} : std::vector{&series.y, &series.low, &series.high}) {
      values.insert(values.end(), part->begin(), part->end());
    }
    if (series.style == Series::Style::bars && !series.x.empty()) {
      values.insert(values.end(),
                    {is_x ? series.x.front() - 0.5 : 0, is_x ? series.x.back() + 0.5 : 0});
    }
  }
  std::erase_if(values, [&](double value) { return (is_x ? panel.x : panel.y).log && value <= 0; });
  return values.empty()
             ? std::nullopt
             : std::optional(Interval{std::ranges::min(values), std::ranges::max(values)});
}

} // namespace

Interval range_of(const Panel& panel, bool is_x) {
  const FigureAxis& axis = is_x ? panel.x : panel.y;
  if (axis.range) {
    return *axis.range;
  }
  if (panel.map) {
    const auto [low, high] = is_x ? panel.map->x : panel.map->y;
    const std::size_t cells = is_x ? panel.map->columns : panel.map->rows;
    const double half = cells > 1 ? (high - low) / static_cast<double>(cells - 1) / 2 : 0.5;
    return {low - half, high + half};
  }
  const auto [low, high] = extent(panel, is_x).value_or(Interval{1, 1});
  if (axis.log) {
    const double room = std::max(std::pow(high / low, 0.06), 1.2);
    return {low / room, high * room};
  }
  const double room = high > low ? 0.06 * (high - low) : std::max(0.1 * std::abs(low), 0.1);
  return {low == 0 && !is_x ? 0 : low - room, high + room};
}

std::vector<Tick> round_ticks(const Interval& range, bool is_log, double wanted) {
  std::vector<Tick> ticks;
  const double span = is_log ? std::log10(range.high / range.low) : range.high - range.low;
  const bool by_powers = is_log && span > 0.9;
  const double rough = (by_powers ? span : range.high - range.low) / wanted;
  const double decade = std::pow(10, std::floor(std::log10(rough)));
  const double step = by_powers ? std::ceil(rough)
                                : decade * (rough > 5 * decade   ? 10
                                            : rough > 2 * decade ? 5
                                                                 : 2);
  const double first = std::floor((by_powers ? std::log10(range.low) : range.low) / step);
  for (int i = 0; i < 3 * wanted; ++i) {
    const double at = (first + i) * step;
    for (const double factor : by_powers&& span < 2.2 ? std::vector{1.0, 3.0} : std::vector{1.0}) {
      const double value = by_powers ? factor * std::pow(10, at) : round_off(at, 1e3 * step);
      if (value >= range.low && value <= range.high) {
        ticks.push_back({value, fmt::format("{:.6g}", value)});
      }
    }
  }
  return ticks;
}

Interval extent_of(const HeatMap& map) {
  float low = HUGE_VALF;
  float high = -HUGE_VALF;
  for (const float value : map.values) {
    if (std::isfinite(value)) {
      low = std::min(low, value);
      high = std::max(high, value);
    }
  }
  return {low, high};
}

std::optional<ColourScale> colour_scale(const Panel& panel) {
  if (panel.map) {
    return ColourScale{panel.map->range.value(), panel.map->label, panel.map->diverging};
  }
  std::optional<ColourScale> scale;
  for (const Series& series : panel.series) {
    for (const double shade : series.shades) {
      if (!scale) {
        scale = {{shade, shade}, series.shade_label};
      }
      scale->range = {std::min(scale->range.low, shade), std::max(scale->range.high, shade)};
    }
  }
  if (scale && scale->range.low == scale->range.high) {
    scale->range = {scale->range.low - 0.5, scale->range.high + 0.5};
  }
  return scale;
}

bool is_drawing(const Panel& panel) {
  return std::ranges::contains(panel.series, Series::Style::links, &Series::style);
}

bool is_matrix(const Panel& panel) {
  return panel.map && !panel.x.ticks.empty() && !panel.y.ticks.empty();
}

} // namespace strata
