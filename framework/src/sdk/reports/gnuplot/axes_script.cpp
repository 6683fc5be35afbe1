#include "sdk/reports/gnuplot/axes_script.hpp"

#include <strata/reports/wording.hpp>

#include <boost/algorithm/string/replace.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace strata {
namespace {

/// The length of axis for each tick that strata chooses.
constexpr double tick_spacing = 3.6;

std::vector<Tick> ticks_of(const Panel& panel, bool is_x, double length) {
  const FigureAxis& axis = is_x ? panel.x : panel.y;
  const double wanted = std::clamp(length / tick_spacing * (is_x ? 1 : 1.5), 3.0, 8.0);
  return axis.ticks.empty() ? round_ticks(range_of(panel, is_x), axis.log, wanted) : axis.ticks;
}

} // namespace

// Within single quotes gnuplot runs nothing. Its SVG passes "&#x", "]]>" and bytes that are not
// UTF-8 on raw, so those are broken up or left out.
std::string literal(const std::string& text) {
  std::string out = "'";
  for (const char letter : boost::locale::conv::utf_to_utf<char>(text)) {
    out +=
        (letter == '#' && out.ends_with('&')) || (letter == '>' && out.ends_with("]]")) ? " " : "";
    out += letter == '\'' ? "’"
                          : std::string(1, static_cast<unsigned char>(letter) < ' ' ? ' ' : letter);
  }
  return out + "'";
}

double text_width(const std::string& text) {
  return letter_width * static_cast<double>(display_width(text));
}

Ticks::Ticks(const Panel& panel, bool is_x, double length)
    : Ticks(ticks_of(panel, is_x, length), range_of(panel, is_x), (is_x ? panel.x : panel.y).log,
            is_x, length) {}

Ticks::Ticks(std::vector<Tick> given, const Interval& range, bool is_log, bool is_across,
             double length)
    : ticks(std::move(given)) {
  const auto place = [&](double value) {
    return length * (is_log ? std::log(value / range.low) / std::log(range.high / range.low)
                            : (value - range.low) / (range.high - range.low));
  };
  std::ranges::sort(ticks, {}, &Tick::position);
  const bool has_words = std::ranges::any_of(ticks, [](const Tick& tick) {
    return tick.label.find_first_not_of("0123456789.,e+- ") != std::string::npos;
  });
  double widest = 0;
  for (const Tick& tick : ticks) {
    widest = std::max(widest, text_width(tick.label));
  }
  is_turned = is_across && has_words &&
              (widest + letter_width) * static_cast<double>(ticks.size()) > length;
  const bool is_level = is_across && !is_turned;
  depth = is_level ? line_height : widest;
  const double size = is_level ? widest + 0.6 * letter_width : 1.15;
  // Evenly spaced ticks keep every second label, or every fifth, and so on.
  double free_from = -HUGE_VAL;
  for (Tick& tick : ticks) {
    if (place(tick.position) >= free_from) {
      free_from = place(tick.position) + size;
    } else {
      tick.label.clear();
    }
  }
  if (static_cast<double>(ticks.size()) > 2 * length) {
    std::erase_if(ticks, [](const Tick& tick) { return tick.label.empty(); });
  }
}

std::string Ticks::command(const char* axis) const {
  std::vector<std::string> items;
  items.reserve(ticks.size());
  for (const Tick& tick : ticks) {
    // A tick's label is a format, unlike any other text.
    items.push_back(fmt::format("{} {}", literal(boost::replace_all_copy(tick.label, "%", "%%")),
                                tick.position));
  }
  return items.empty() ? ""
                       : fmt::format("set {}tics nomirror out scale 0.5 {} ({})\n", axis,
                                     is_turned ? "rotate by 90 right" : "", fmt::join(items, ", "));
}

std::string axis_commands(const Panel& panel, bool is_x) {
  const FigureAxis& axis = is_x ? panel.x : panel.y;
  const char* name = is_x ? "x" : "y";
  const Interval range = range_of(panel, is_x);
  return fmt::format("set {}range [{}:{}]\n{}", name, range.low, range.high,
                     axis.log ? fmt::format("set logscale {}\n", name) : "");
}

} // namespace strata
