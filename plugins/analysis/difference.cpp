#include <strata/core/words.hpp>
#include <strata/findings/pairs.hpp>
#include <strata/findings/plotting.hpp>
#include <strata/stage.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace {

using namespace strata;

/// Which networks and layers an entry is about.
using Place = std::tuple<std::size_t, std::size_t, std::string, std::string>;

Place place_of(const Pairs::Entry& entry) {
  return {entry.a, entry.b, to_text(entry.layer_a), to_text(entry.layer_b)};
}

std::string name_of(const Pairs::Entry& entry) {
  return fmt::format("{} with {}", to_text(entry.layer_a), to_text(entry.layer_b));
}

void check_pair(const std::string& key, const std::vector<Setting>& pair, const Pairs& pairs) {
  if (pair.size() != 2) {
    throw ParameterError(key, "Name two layers: one of side a, and one of side b.");
  }
  for (const auto& [wanted, layers] : {std::pair(text_of(pair[0]), &pairs.layers_a),
                                       std::pair(text_of(pair[1]), &pairs.layers_b)}) {
    std::vector<std::string> names(layers->size());
    std::ranges::transform(*layers, names.begin(), [](const Cell& name) { return to_text(name); });
    if (!std::ranges::contains(names, wanted)) {
      throw ParameterError(
          key, fmt::format("That side has no layer '{}'. {}", wanted, suggest(wanted, names)));
    }
  }
  if (!pairs.crosses_layers && text_of(pair[0]) != text_of(pair[1])) {
    throw ParameterError(
        key, "The measure compares only layers of one name. Give it `layers = \"all\"`.");
  }
}

struct Difference : Stage<Findings> {
  static constexpr auto summary = "Whether one value of a measure beats another, with an interval.";
  static constexpr auto details =
      "Both values are taken on the same resamples of the same inputs, so the 95% interval of "
      "their difference is often far narrower than those of the values. With `pair`, it is of two "
      "pairs of layers. Without, it is of each pair in `of` and the same pair in `minus`. The "
      "measures need `resamples`. Each interval holds by itself, and is not corrected for the "
      "others.";
  static constexpr auto example =
      "of = \"@cka\"\npair = [\"block3\", \"block3\"]\nminus_pair = [\"block3\", \"block4\"]";

  Input<Pairs> of, minus;
  std::vector<Setting> pair, minus_pair;

  void declare(Schema& schema) override {
    schema.input("of", of, "A measure with `resamples`.");
    schema.input("minus", minus, "Another, on the same inputs. By default, `of` again.").optional();
    schema.add("pair", pair,
               "A layer of side a and one of side b, whose value is taken from `of`.");
    schema.add("minus_pair", minus_pair,
               "Those whose value is taken from `minus`. By default, `pair`.");
  }

  const Pairs& second() const { return minus ? *minus : *of; }
  const std::vector<Setting>& second_pair() const { return minus_pair.empty() ? pair : minus_pair; }

  void outline(Findings& made) const override {
    if (of->resamples == 0) {
      throw ParameterError("of",
                           "An interval needs resamples. Give the measure `resamples = 200`.");
    }
    if (second().resamples != of->resamples || second().inputs != of->inputs ||
        second().side_a.size() != of->side_a.size() ||
        second().side_b.size() != of->side_b.size()) {
      throw ParameterError("minus",
                           "Both measures must have the same inputs, the same `resamples`, "
                           "and as many networks on each side.");
    }
    if (second().is_distance != of->is_distance) {
      throw ParameterError("minus", "One is a distance and the other a similarity, so their "
                                    "difference means nothing.");
    }
    if (!minus && minus_pair.empty()) {
      throw Error("Say what to subtract: another measure as `minus`, or `pair` and `minus_pair`.");
    }
    if (!pair.empty() || !minus_pair.empty()) {
      check_pair("pair", pair, *of);
      check_pair(minus_pair.empty() ? "pair" : "minus_pair", second_pair(), second());
    }
    const Table& pairs = of->table("pairs");
    const auto labels = std::span(pairs.columns).first(pairs.label_columns);
    made.content.tables.push_back(
        {"differences",
         {"layer_a", "layer_b", "value", "minus_layer_a", "minus_layer_b", "minus_value",
          "difference", "difference_low", "difference_high", "depth_a", "depth_b", "minus_depth_a",
          "minus_depth_b", "method", "minus_method"},
         {labels.begin(), labels.end()}});
  }

  /// Each chosen entry of `of`, with the one to take from it.
  std::vector<std::array<Pairs::Entry, 2>> matches() const {
    std::map<Place, Pairs::Entry> others;
    second().for_each([&](const Pairs::Entry& entry) { others[place_of(entry)] = entry; });
    std::vector<std::array<Pairs::Entry, 2>> found;
    of->for_each([&](const Pairs::Entry& entry) {
      Place place = place_of(entry);
      if (!pair.empty()) {
        if (place != Place(entry.a, entry.b, text_of(pair[0]), text_of(pair[1]))) {
          return;
        }
        place = {entry.a, entry.b, text_of(second_pair()[0]), text_of(second_pair()[1])};
      }
      if (const auto other = others.find(place); other != others.end()) {
        found.push_back({entry, other->second});
      }
    });
    if (found.empty()) {
      throw ParameterError("minus", "The two have no pair of layers in common. Name one of each "
                                    "that is not constant, with `pair` and `minus_pair`.");
    }
    return found;
  }

  std::string methods() const {
    return of->method + (second().method == of->method ? "" : " minus " + second().method);
  }

  std::string verdict(const std::vector<std::array<Pairs::Entry, 2>>& found,
                      const Series& gaps) const {
    const auto above = std::ranges::count_if(gaps.low, [](double low) { return low > 0; });
    const auto below = std::ranges::count_if(gaps.high, [](double high) { return high < 0; });
    // Two measures have two scales, so their difference tells nothing of likeness.
    std::string higher = "higher";
    std::string lower = "lower";
    if (second().method == of->method) {
      higher = of->is_distance ? "less alike" : "more alike";
      lower = of->is_distance ? "more alike" : "less alike";
    }
    if (found.size() > 1) {
      return fmt::format("By {}, of {} the first is {} in {} and {} in {}, each at 95% by itself.",
                         methods(), counted(found.size(), "comparison"), higher, above, lower,
                         below);
    }
    std::string finding = "not shown to differ from";
    if (above + below > 0) {
      finding = (above > 0 ? higher : lower) + " than";
    }
    const auto& [first, other] = found.front();
    return fmt::format(
        "By {}, the first ({}, {}) is {} the second ({}, {}): the difference is {} {}.", methods(),
        name_of(first), to_short_text(first.value), finding, name_of(other),
        to_short_text(other.value), to_short_text(gaps.y[0]),
        to_short_text(Interval{gaps.low[0], gaps.high[0]}));
  }

  void run(Findings& made, Task& /*task*/) const override {
    constexpr std::size_t most_ticks = 16;
    if (of->get_distinct_input_count() != second().get_distinct_input_count()) {
      throw ParameterError("minus",
                           fmt::format("The measures have {} and {} distinct inputs, so their "
                                       "resamples are not paired. Give both the same inputs.",
                                       of->get_distinct_input_count(),
                                       second().get_distinct_input_count()));
    }
    const auto found = matches();
    Panel panel{"", {"pair of layers"}, {"difference"}, {{"", Series::Style::points}}};
    for (const auto& [first, other] : found) {
      const Reading gap{first.value - other.value,
                        difference_interval(first, other, of->get_distinct_input_count())};
      std::vector<Cell> row = cells_of(of->side_a[first.a]);
      row.append_range(cells_of(of->side_b[first.b]));
      row.insert(row.end(), {first.layer_a, first.layer_b, first.value, other.layer_a,
                             other.layer_b, other.value});
      gap.append_to(row);
      row.insert(row.end(),
                 {depth_of(of->depths_a, first.layer_a), depth_of(of->depths_b, first.layer_b),
                  depth_of(second().depths_a, other.layer_a),
                  depth_of(second().depths_b, other.layer_b), of->method, second().method});
      made.table("differences").add(std::move(row));
      const auto place = static_cast<double>(made.table("differences").rows.size());
      add_point(panel.series.front(), place, gap);
      if (found.size() <= most_ticks) {
        const std::string taken = name_of(other) == name_of(first) ? "" : " − " + name_of(other);
        panel.x.ticks.push_back({place, name_of(first) + taken});
      }
    }
    made.content.verdicts = {verdict(found, panel.series.front())};
    panel.series.push_back(
        {"", Series::Style::guide, {0.5, static_cast<double>(found.size()) + 0.5}, {0, 0}});
    made.content.figures = {
        {"differences",
         "Differences, by " + methods(),
         fmt::format("In the table's order. Bars are 95% intervals over the inputs.{}",
                     of->is_distance ? " Below 0, the first is nearer." : ""),
         {panel}}};
  }
};

} // namespace

STRATA_PLUGIN("analysis.difference", Difference);
