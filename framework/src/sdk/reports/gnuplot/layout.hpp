#pragma once

#include "sdk/reports/gnuplot/axes_script.hpp"

namespace strata {

/// In ems.
struct Size {
  double width = 0, height = 0;
};

/// Where the parts of a panel go, so that no text is clipped. Lengths are in ems.
struct PanelLayout {
  /// Around a plot of this size.
  PanelLayout(const Panel& panel, const std::vector<Look>& looks, const Size& plot);

  /// The layout that fills a cell of the page. A map stays square.
  static PanelLayout within(const Panel& panel, const std::vector<Look>& looks, const Size& cell);
  /// The plot's size when nothing sets it. `is_alone` says that the figure has no other panel.
  static Size usual_plot(const Panel& panel, bool is_alone);

  Size whole() const { return {left + plot.width + right, bottom + plot.height + top}; }

  Size plot;
  Ticks x, y;
  std::optional<Ticks> colours; ///< Of its colour scale, if it has one.
  std::size_t legend_columns = 1;
  double entry_width = 0;                          ///< Of a column of the legend.
  double left = 0, right = 0, top = 0, bottom = 0; ///< The margins.
  double legend_depth = 0;                         ///< How far under the plot the legend starts.
};

// The colour scale stands to the right of the plot.
inline constexpr double scale_gap = 0.7;
inline constexpr double scale_width = 0.9;
/// The piece of line before a legend's name.
inline constexpr double sample_length = 2;

} // namespace strata
