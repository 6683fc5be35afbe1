#pragma once

#include <optional>
#include <string>
#include <vector>

namespace strata {

struct Interval {
  double low = 0;
  double high = 0;
};

struct Tick {
  double position = 0;
  std::string label;
};

struct FigureAxis {
  std::string label;
  bool log = false;
  std::optional<Interval> range; ///< Fitted to the data if absent.
  std::vector<Tick> ticks;       ///< Chosen by the plotting package if empty.
};

/// A line or a scatter.
struct Series {
  /// A `guide` is a dashed line that is no result, such as a limit. Its name is written on it.
  /// `links` joins the points two by two, and makes the panel a drawing without axes.
  enum class Style { line, points, line_and_points, bars, guide, links };

  std::string name;
  Style style = Style::line_and_points;
  std::vector<double> x, y;
  std::vector<double> low, high; ///< Empty, or an interval around each y.
  /// Empty, or for each point a continuous quantity, which then gets a colour scale.
  std::vector<double> shades;
  std::string shade_label;
};

/// Values on a regular grid: a heat map, with contour lines if asked.
struct HeatMap {
  std::string label; ///< What the colour shows.
  std::size_t columns = 0, rows = 0;
  Interval x, y;             ///< The centres of the first and last cells.
  std::vector<float> values; ///< Row by row from the lowest y. NaN marks a cell outside the domain.
  bool diverging = false;    ///< Colours are symmetric about zero.
  bool contours = false;
  std::optional<Interval> range;        ///< Of the colours. Fitted to the data if absent.
  std::vector<double> x_rules, y_rules; ///< Lines drawn across the map.
};

struct Panel {
  std::string title;
  FigureAxis x, y;
  std::vector<Series> series;
  std::optional<HeatMap> map;
};

/// A figure is data, so a reporter draws it without knowing the plugin that made it.
struct Figure {
  std::string name; ///< Names its files; the same in every task of a stage.
  std::string title;
  std::string caption; ///< Says what is shown. Conclusions are verdicts, which can be withheld.
  std::vector<Panel> panels;
  std::size_t columns = 0; ///< Panels in a row. With 0 the reporter chooses.
  bool overlay = false;    ///< The series from all of a stage's tasks are drawn in one figure.
};

} // namespace strata
