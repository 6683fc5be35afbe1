#include "sdk/reports/gnuplot/layout.hpp"

#include <algorithm>
#include <cmath>

namespace strata {
namespace {

/// Between an axis and its ticks' labels, and at the page's edge.
constexpr double gap = 0.9;

constexpr double smallest_plot = 4;

double room_for(const std::string& label) {
  return label.empty() ? 0 : line_height;
}

} // namespace

PanelLayout::PanelLayout(const Panel& panel, const std::vector<Look>& looks, const Size& plot)
    : plot(plot), x(panel, true, plot.width), y(panel, false, plot.height), left(gap),
      right(2 * gap), top(gap + room_for(panel.title)), bottom(gap) {
  if (!is_drawing(panel)) {
    left += y.depth + gap + room_for(panel.y.label);
    bottom += x.depth + gap / 2 + room_for(panel.x.label);
  }
  for (const Series& series : panel.series) {
    if (series.style == Series::Style::guide) {
      right = std::max(right, gap + text_width(series.name));
    }
  }
  if (const auto scale = colour_scale(panel)) {
    colours.emplace(round_ticks(scale->range, false, 5), scale->range, false, false, plot.height);
    right = scale_gap + scale_width + gap + colours->depth + room_for(scale->label) + gap;
  }
  double widest = 0;
  std::size_t entries = 0;
  for (const Look& look : looks) {
    widest = std::max(widest, text_width(look.legend) + sample_length + gap);
    entries += look.legend.empty() ? 0 : 1;
  }
  legend_depth = bottom - gap / 2;
  entry_width = widest;
  if (entries > 0) {
    legend_columns =
        std::clamp<std::size_t>(static_cast<std::size_t>(whole().width / widest), 1, entries);
    const std::size_t rows = (entries + legend_columns - 1) / legend_columns;
    bottom += line_height * static_cast<double>(rows);
  }
  // Titles and labels are centred on the plot, and may be longer than it is.
  const double across = std::max({text_width(panel.title), text_width(panel.x.label), widest});
  left = std::max(left, (across - plot.width) / 2);
  right = std::max(right, (across - plot.width) / 2);
  const double overhang = (text_width(panel.y.label) - plot.height) / 2;
  top = std::max(top, overhang);
  bottom = std::max(bottom, overhang);
}

Size PanelLayout::usual_plot(const Panel& panel, bool is_alone) {
  if (!panel.map) {
    return {28, 19};
  }
  const double side = is_matrix(panel) && is_alone ? 34 : 18;
  return {side, side};
}

PanelLayout PanelLayout::within(const Panel& panel, const std::vector<Look>& looks,
                                const Size& cell) {
  // The margins hang on the ticks, and those on the plot's size, so it takes a few rounds.
  constexpr int rounds = 4;
  PanelLayout layout(panel, looks, cell);
  for (int round = 0; round < rounds; ++round) {
    Size plot{std::max(cell.width - layout.left - layout.right, smallest_plot),
              std::max(cell.height - layout.top - layout.bottom, smallest_plot)};
    if (panel.map) {
      plot.width = plot.height = std::min(plot.width, plot.height);
    }
    layout = PanelLayout(panel, looks, plot);
  }
  return layout;
}

} // namespace strata
