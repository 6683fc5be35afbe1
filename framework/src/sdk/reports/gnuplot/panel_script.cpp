#include "sdk/reports/gnuplot/panel_script.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <utility>

namespace strata {
namespace {

using Style = Series::Style;

/// gnuplot's circle, square, triangle, diamond and inverted triangle.
constexpr std::array<int, mark_count> marks{7, 5, 9, 13, 11};

void add_map(const HeatMap& map, std::size_t index, PanelScript& script,
             std::vector<std::string>& layers) {
  // gnuplot's images need two cells a side, so a single one is drawn as two halves.
  const auto side = [](const Interval& range, std::size_t cells) {
    return cells > 1 ? fmt::format("{}+{{0}}*{:e}", range.low,
                                   (range.high - range.low) / static_cast<double>(cells - 1))
                     : fmt::format("{}+{{0}}*0.5", range.low - 0.25);
  };
  script.data += fmt::format("$m{} << E\n", index);
  for (std::size_t row = 0; row < std::max<std::size_t>(map.rows, 2); ++row) {
    for (std::size_t column = 0; column < std::max<std::size_t>(map.columns, 2); ++column) {
      script.data +=
          fmt::format("{} ", map.values[row % map.rows * map.columns + column % map.columns]);
    }
    script.data += '\n';
  }
  script.data += "E\n";
  const std::string source = fmt::format("$m{} matrix using ({}):({}):3", index,
                                         fmt::format(fmt::runtime(side(map.x, map.columns)), "$1"),
                                         fmt::format(fmt::runtime(side(map.y, map.rows)), "$2"));
  layers.push_back(source + " with image notitle");
  if (map.contours) {
    script.data += fmt::format("set contour\nunset surface\nset cntrparam levels 8\nset table "
                               "$c{}\nsplot {}\nunset table\nreset\n",
                               index, source);
    layers.push_back(fmt::format("$c{} with lines lc rgb '#80000000' lw 0.6 notitle", index));
  }
  for (const double x : map.x_rules) {
    script.plot +=
        fmt::format("set arrow from {0}, graph 0 to {0}, graph 1 nohead front lc 'white'\n", x);
  }
  for (const double y : map.y_rules) {
    script.plot += fmt::format(
        "set arrow from graph 0, first {0} to graph 1, first {0} nohead front lc 'white'\n", y);
  }
}

std::string data_block(const Panel& panel, const Series& series, const std::string& block) {
  const bool has_band = !series.low.empty();
  const double floor = panel.y.log && has_band ? range_of(panel, false).low : -HUGE_VAL;
  std::string data = block + " << E\n";
  for (std::size_t i = 0; i < series.x.size(); ++i) {
    data += fmt::format(
        "{} {} {} {} {}\n", series.x[i], series.y[i], has_band ? std::max(series.low[i], floor) : 0,
        has_band ? series.high[i] : 0, series.shades.empty() ? 0 : series.shades[i]);
    data += series.style == Style::links && i % 2 == 1 ? "\n" : "";
  }
  return data + "E\n";
}

/// In the margin no result can cross it. The last one's rises and the others' drop, so that two
/// close guides keep their names apart.
std::string guide_label(const Panel& panel, const Series& guide) {
  return guide.name.empty()
             ? ""
             : fmt::format("set label {} at graph 1, first {} left offset 0, {} tc rgb '#666666'\n",
                           literal(guide.name), guide.y.back(),
                           &guide == &panel.series.back() ? 0.3 : -0.3);
}

void add_series(const Panel& panel, const Series& series, const Look& look,
                const std::string& block, std::vector<std::string>& layers) {
  if (series.style == Style::links || series.style == Style::guide) {
    return layers.push_back(fmt::format("{} using 1:2 with lines dt {} lc rgb '{}' notitle", block,
                                        series.style == Style::guide ? 2 : 1, look.colour));
  }
  const std::size_t count = series.x.size();
  const std::string colour = fmt::format("lc rgb '{}'", look.colour);
  if (!series.low.empty()) {
    layers.push_back(
        series.style == Style::points || series.style == Style::bars || count == 1
            ? fmt::format("{} using 1:2:3:4 with yerrorbars pt -1 {} notitle", block, colour)
            : fmt::format(
                  "{} using 1:3:4 with filledcurves fs transparent solid 0.18 noborder {} notitle",
                  block, colour));
  }

  const std::string mark = fmt::format("pt {} ps {}", marks.at(look.mark),
                                       is_drawing(panel) ? 1.5 : (count > 40 ? 0.3 : 0.7));
  const std::string line =
      fmt::format("dt {} lw {}", look.dash + 1, panel.series.size() > 12 ? 0.7 : 1.6);
  const std::array<std::string, 4> styles{"lines " + line, "points " + mark,
                                          "linespoints " + line + " " + mark,
                                          "boxes fs solid noborder"};
  const bool is_shaded = !series.shades.empty() && series.style != Style::bars && !panel.map;
  layers.push_back(fmt::format("{} using 1:2{} with {} {} notitle", block, is_shaded ? ":5" : "",
                               styles.at(std::to_underlying(series.style)),
                               is_shaded ? "lc palette" : colour));
}

/// Writes places that are given in ems from the plot's bottom left corner.
struct Screen {
  const Placement& place;

  double x(double ems) const { return (place.left + ems) / place.page.width; }
  double y(double ems) const { return (place.bottom + ems) / place.page.height; }
  std::string at(double across, double up) const {
    return fmt::format("screen {:.5f}, {:.5f}", x(across), y(up));
  }
  std::string label(const std::string& text, double across, double up, bool is_upright) const {
    return text.empty() ? ""
                        : fmt::format("set label {} at {} center {}\n", literal(text),
                                      at(across, up), is_upright ? "rotate by 90" : "");
  }
};

std::string scale_commands(const Panel& panel, const PanelLayout& layout, const Screen& screen) {
  const auto scale = colour_scale(panel);
  if (!scale) {
    return "unset colorbox\n";
  }
  const auto& colours = scale->is_diverging ? diverging_colours : sequential_colours;
  std::vector<std::string> stops;
  stops.reserve(colours.size());
  for (const char* colour : colours) {
    stops.push_back(fmt::format("{} '{}'", stops.size(), colour));
  }
  const auto [width, height] = layout.plot;
  const double beyond_ticks = scale_gap + scale_width + layout.colours->depth + 1.2 * line_height;
  return fmt::format("set palette maxcolors 63 defined ({})\nset cbrange [{}:{}]\n"
                     "set colorbox user origin {} size {:.5f}, {:.5f}\n",
                     fmt::join(stops, ", "), scale->range.low, scale->range.high,
                     screen.at(width + scale_gap, 0), scale_width / screen.place.page.width,
                     height / screen.place.page.height) +
         layout.colours->command("cb") +
         screen.label(scale->label, width + beyond_ticks, height / 2, true);
}

/// gnuplot's own key chooses its columns, and may then run off the page.
std::string legend_commands(const Panel& panel, const std::vector<Look>& looks,
                            const PanelLayout& layout, const Screen& screen) {
  const double start =
      (layout.whole().width - static_cast<double>(layout.legend_columns) * layout.entry_width) / 2 -
      layout.left;
  std::string text;
  std::size_t entry = 0;
  for (const auto& [series, look] : std::views::zip(panel.series, looks)) {
    if (look.legend.empty()) {
      continue;
    }
    const std::size_t row = entry / layout.legend_columns;
    const double left =
        start + layout.entry_width * static_cast<double>(entry % layout.legend_columns);
    const double up = -layout.legend_depth - line_height * (static_cast<double>(row) + 0.5);
    ++entry;
    if (series.style == Style::line || series.style == Style::line_and_points) {
      text += fmt::format("set arrow from {} to {} nohead dt {} lw 1.6 lc rgb '{}'\n",
                          screen.at(left, up), screen.at(left + sample_length, up), look.dash + 1,
                          look.colour);
    }
    if (series.style != Style::line) {
      text += fmt::format("set label '' at {} point pt {} ps 0.8 lc rgb '{}'\n",
                          screen.at(left + sample_length / 2, up),
                          marks.at(series.style == Style::bars ? 1 : look.mark), look.colour);
    }
    text += fmt::format("set label {} at {} left\n", literal(look.legend),
                        screen.at(left + sample_length + letter_width / 2, up));
  }
  return text;
}

std::string frame_commands(const Panel& panel, const PanelLayout& layout, const Screen& screen) {
  const auto [width, height] = layout.plot;
  std::string text = fmt::format(
      "unset logscale\nunset arrow\nunset label\nunset xtics\nunset ytics\nunset grid\n"
      "unset border\nset boxwidth 0.6\nset lmargin at screen {:.5f}\nset rmargin at screen {:.5f}\n"
      "set bmargin at screen {:.5f}\nset tmargin at screen {:.5f}\n"
      "unset key\n",
      screen.x(0), screen.x(width), screen.y(0), screen.y(height));
  text += axis_commands(panel, true) + axis_commands(panel, false) +
          screen.label(panel.title, width / 2, height + 0.8 * line_height, false);
  if (is_drawing(panel)) {
    return text;
  }
  text += fmt::format("set border {} lc rgb '#444444'\nset xtics norotate center\n",
                      panel.map ? 15 : 3) +
          layout.x.command("x") + layout.y.command("y") +
          screen.label(panel.x.label, width / 2, -layout.x.depth - 0.9 * line_height, false) +
          screen.label(panel.y.label, -layout.y.depth - 1.1 * line_height, height / 2, true);
  return panel.map ? text : text + "set grid ytics lt 1 lc rgb '#E6E6E6'\n";
}

} // namespace

PanelScript panel_script(const Panel& panel, const std::vector<Look>& looks,
                         const PanelLayout& layout, const Placement& place, std::size_t index) {
  const Screen screen{place};
  PanelScript script{.plot = frame_commands(panel, layout, screen) +
                             legend_commands(panel, looks, layout, screen) +
                             scale_commands(panel, layout, screen)};
  std::vector<std::string> layers;
  if (panel.map) {
    add_map(*panel.map, index, script, layers);
  }
  for (std::size_t i = 0; i < panel.series.size(); ++i) {
    const Series& series = panel.series[i];
    if (series.x.empty()) {
      continue;
    }
    const std::string block = fmt::format("$s{}_{}", index, i);
    script.data += data_block(panel, series, block);
    script.plot += series.style == Style::guide ? guide_label(panel, series) : "";
    add_series(panel, series, looks[i], block, layers);
  }
  script.plot += fmt::format("plot {}\n", layers.empty() ? "NaN notitle"
                                                         : fmt::to_string(fmt::join(layers, ", ")));
  return script;
}

} // namespace strata
