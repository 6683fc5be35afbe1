#include "sdk/reports/restyling.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

namespace strata {
namespace {

std::optional<double> number_in(const Setting& setting) {
  if (const auto* whole = setting.as<std::int64_t>()) {
    return static_cast<double>(*whole);
  }
  const auto* real = setting.as<double>();
  return real != nullptr && std::isfinite(*real) ? std::optional(*real) : std::nullopt;
}

Interval range_in(const Setting& setting) {
  const auto* ends = setting.as<Setting::List>();
  if (ends != nullptr && ends->size() == 2) {
    const auto low = number_in(ends->front());
    const auto high = number_in(ends->back());
    if (low && high && *low < *high) {
      return {*low, *high};
    }
  }
  throw ParameterError("colour_range",
                       "A colour range is two rising numbers, as in [0, 1], or a table of those by "
                       "the scale's label, as in { u = [0, 1] }.");
}

void require_among(const char* key, const std::vector<std::string>& given, const char* what,
                   const std::set<std::string>& known) {
  for (const std::string& text : given) {
    if (!known.contains(text)) {
      throw ParameterError(key, fmt::format("`{}`: no figure has {} '{}'. {}", key, what, text,
                                            suggest(text, std::vector(std::from_range, known))));
    }
  }
}

} // namespace

Restyling::Restyling(const Setting& given_labels, const Setting& given_ranges) {
  const auto refuse_labels = [] {
    throw ParameterError("labels", "It is a table of a figure's texts and what to write in their "
                                   "place, as in { drop = \"Relative drop\" }.");
  };
  if (const auto* entries = given_labels.as<Setting::Map>()) {
    for (const auto& [text, replacement] : *entries) {
      if (text.empty() || replacement.as<std::string>() == nullptr) {
        refuse_labels();
      }
      labels[text] = *replacement.as<std::string>();
    }
  } else if (!given_labels.empty()) {
    refuse_labels();
  }
  if (const auto* entries = given_ranges.as<Setting::Map>()) {
    for (const auto& [label, range] : *entries) {
      colour_ranges[label] = range_in(range);
    }
  } else if (!given_ranges.empty()) {
    colour_range = range_in(given_ranges);
  }
}

void for_each_text(Figure& figure, const std::function<void(std::string&)>& visit) {
  visit(figure.title);
  for (Panel& panel : figure.panels) {
    visit(panel.title);
    for (FigureAxis* axis : {&panel.x, &panel.y}) {
      visit(axis->label);
      for (Tick& tick : axis->ticks) {
        visit(tick.label);
      }
    }
    for (Series& series : panel.series) {
      visit(series.name);
      visit(series.shade_label);
    }
    if (panel.map) {
      visit(panel.map->label);
    }
  }
}

void require_matches(const Restyling& restyling, const std::vector<Section>& sections) {
  if (restyling.labels.empty() && restyling.colour_ranges.empty()) {
    return;
  }
  std::set<std::string> texts;
  std::set<std::string> scales;
  for (const Section& section : sections) {
    for (const Gallery& gallery : section.galleries) {
      for (const Gallery::View& view : gallery.views) {
        Figure figure = prepared(*view.figure);
        for_each_text(figure, [&](const std::string& text) { texts.insert(text); });
        for (const Panel& panel : figure.panels) {
          scales.insert(panel.map ? panel.map->label : "");
        }
      }
    }
  }
  texts.erase("");
  scales.erase("");
  require_among("labels", keys_of(restyling.labels), "the text", texts);
  require_among("colour_range", keys_of(restyling.colour_ranges), "a colour scale labelled",
                scales);
}

} // namespace strata
