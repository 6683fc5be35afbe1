#pragma once

#include "sdk/reports/gnuplot/layout.hpp"

namespace strata {

/// gnuplot's commands for one panel: the data, which cannot stand within a multiplot, and the plot.
struct PanelScript {
  std::string data, plot;
};

/// Where a panel stands on its page, in ems from the bottom left.
struct Placement {
  Size page;
  double left = 0, bottom = 0; ///< Of the plot itself.
};

/// `index` keeps the panels' data apart.
PanelScript panel_script(const Panel& panel, const std::vector<Look>& looks,
                         const PanelLayout& layout, const Placement& place, std::size_t index);

} // namespace strata
