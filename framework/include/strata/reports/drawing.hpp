#pragma once

#include <strata/core/figure.hpp>
#include <strata/core/schema.hpp>

#include <array>
#include <map>

namespace strata {

/// A user's changes to all of a report's figures.
struct Restyling {
  Restyling() = default;
  /// From the keys `labels` and `colour_range`. Throws ParameterError.
  Restyling(const Setting& given_labels, const Setting& given_ranges);

  std::map<std::string, std::string> labels;     ///< Texts, and what to write in their place.
  std::optional<Interval> colour_range;          ///< Of every map that has none in `colour_ranges`.
  std::map<std::string, Interval> colour_ranges; ///< By the label of a colour scale.
};

/// A figure as it is drawn, on a page or on paper. Labels are words, names have lost their common
/// prefix, panels of one quantity share its scale, every map has its `range`, many numbered series
/// have `shades`, and a lone bar has become a sentence of the caption.
Figure prepared(Figure figure, const Restyling& restyling = {});

/// How one series is told from the others.
struct Look {
  std::string colour;   ///< "#0072B2". A series with `shades` takes its colours from those.
  std::size_t mark = 0; ///< One of `mark_count` shapes.
  std::size_t dash = 0; ///< One of `dash_count` patterns, of which the first is solid.
  std::string legend;   ///< Its entry, unless it needs none or an earlier series has the same.
};
inline constexpr std::size_t mark_count = 5;
inline constexpr std::size_t dash_count = 4;

/// By panel and series. Only series of one name look alike, and among many, those that differ only
/// in their seed.
std::vector<std::vector<Look>> looks_of(const Figure& figure);

inline constexpr std::array sequential_colours{"#440154", "#3B528B", "#21918C", "#5EC962",
                                               "#FDE725"};
inline constexpr std::array diverging_colours{"#2166AC", "#92C5DE", "#F7F7F7", "#F4A582",
                                              "#B2182B"};

Interval range_of(const Panel& panel, bool is_x);
/// The least and the greatest of its finite values, which are the wrong way round if it has none.
Interval extent_of(const HeatMap& map);

struct ColourScale {
  Interval range;
  std::string label;
  bool is_diverging = false;
};
/// That of a prepared panel's map, or else of its series' `shades`.
std::optional<ColourScale> colour_scale(const Panel& panel);

/// About `wanted` round numbers, or on a logarithmic axis powers of ten.
std::vector<Tick> round_ticks(const Interval& range, bool is_log, double wanted);
/// Whether it has links, and so no axes.
bool is_drawing(const Panel& panel);
/// Whether its map's cells are named things, such as layers, and not places.
bool is_matrix(const Panel& panel);

// Static images, by gnuplot. No text of a figure is ever run or taken as markup.

enum class ImageFormat { svg, pdf };

/// The size and type of an image.
struct Paper {
  std::optional<double> width, height; ///< Of the whole figure, in centimetres.
  std::optional<std::size_t> columns;  ///< Panels in a row.
  double font_size = 8;                ///< In points.
  std::string font = "DejaVu Sans";

  /// Makes each of them a key.
  void declare(Schema& schema);
};

/// All panels on one page. A PDF holds its fonts, so it throws Error if a character has none.
std::string render(const Figure& figure, ImageFormat format, const Paper& paper = {});
/// The numbers that a figure shows.
Table figure_data(const Figure& figure);

} // namespace strata
