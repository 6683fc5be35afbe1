#pragma once

#include <strata/reports/drawing.hpp>

namespace strata {

// Lengths are in ems, the size of the font.
inline constexpr double letter_width = 0.64;
inline constexpr double line_height = 1.5;

/// Text for gnuplot, which then neither runs it nor takes it as markup.
std::string literal(const std::string& text);
double text_width(const std::string& text);

/// An axis's ticks. Those whose labels would run into another have none.
struct Ticks {
  /// `length` is the axis's.
  Ticks(std::vector<Tick> given, const Interval& range, bool is_log, bool is_across, double length);
  /// Those of one of a panel's axes.
  Ticks(const Panel& panel, bool is_x, double length);

  std::string command(const char* axis) const;

  std::vector<Tick> ticks;
  bool is_turned = false;
  double depth = 0; ///< How far the labels reach from the axis.
};

/// An axis's label and range.
std::string axis_commands(const Panel& panel, bool is_x);

} // namespace strata
