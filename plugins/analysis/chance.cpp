#include <strata/findings/pairs.hpp>
#include <strata/findings/plotting.hpp>
#include <strata/findings/statistics.hpp>
#include <strata/stage.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

namespace {

using namespace strata;

/// "0.94 [0.92, 0.95], chance 0.01, p = 0.005", with whatever of that is known.
std::string evidence(const Pairs::Entry& entry) {
  std::string text = to_short_text(entry.value);
  if (entry.interval) {
    text += " " + to_short_text(*entry.interval);
  }
  text += ", chance " + to_short_text(entry.chance.value());
  if (entry.p) {
    text += fmt::format(", p = {:.2g}", *entry.p);
  }
  return text;
}

/// By its p-value, or else by whether its whole interval lies beyond the one shuffle.
bool beats_chance(const Pairs& pairs, const Pairs::Entry& entry) {
  if (entry.p) {
    return *entry.p <= significance;
  }
  const auto [low, high] = entry.interval.value_or(Interval{entry.value, entry.value});
  return pairs.is_closer(pairs.is_distance ? high : low, entry.chance.value());
}

/// The layer of b that one layer of a is most like, and whether it is shown to beat the next.
std::string best_match(const Pairs& pairs, std::vector<Pairs::Entry> row) {
  std::ranges::stable_sort(
      row, [&](double a, double b) { return pairs.is_closer(a, b); }, &Pairs::Entry::value);
  std::string lead;
  if (!beats_chance(pairs, row[0])) {
    lead = ", not shown to beat chance";
  } else if (row.size() > 1 && pairs.resamples > 0) {
    const std::size_t input_count = pairs.get_distinct_input_count();
    const Interval gap = pairs.is_distance ? difference_interval(row[1], row[0], input_count)
                                           : difference_interval(row[0], row[1], input_count);
    lead =
        fmt::format(", {} {}: difference {} {}",
                    gap.low > 0 ? "ahead of" : "not shown to be ahead of", to_text(row[1].layer_b),
                    to_short_text(std::abs(row[0].value - row[1].value)), to_short_text(gap));
  }
  return fmt::format("{} → {} ({}{})", to_text(row[0].layer_a), to_text(row[0].layer_b),
                     evidence(row[0]), lead);
}

/// Whether a match lies within a tenth of the depth of its own place.
bool is_level(const Pairs& pairs, const Pairs::Entry& entry) {
  const auto share = [](const std::vector<Cell>& layers, const Cell& layer) {
    return (static_cast<double>(std::ranges::find(layers, layer) - layers.begin()) + 0.5) /
           static_cast<double>(layers.size());
  };
  constexpr double tenth = 0.1001;
  return std::abs(share(pairs.layers_a, entry.layer_a) - share(pairs.layers_b, entry.layer_b)) <=
         tenth;
}

/// `best` has each layer's best match.
std::string summary_of(const Pairs& pairs, const std::vector<Pairs::Entry>& best) {
  const auto is_closer = [&](double a, double b) { return pairs.is_closer(a, b); };
  const auto [closest, farthest] = std::ranges::minmax(best, is_closer, &Pairs::Entry::value);
  const auto beyond_chance =
      std::ranges::count_if(best, [&](const auto& each) { return beats_chance(pairs, each); });
  std::string text = fmt::format("By {}, on these points, the best match in b beats chance for {} "
                                 "of a's {} layers, at {} to {}.",
                                 pairs.method, beyond_chance, best.size(),
                                 to_short_text(std::min(closest.value, farthest.value)),
                                 to_short_text(std::max(closest.value, farthest.value)));
  if (pairs.crosses_layers && pairs.layers_b.size() > 1) {
    text += fmt::format(
        " For {} of the {} it lies at the same depth, to within a tenth.",
        std::ranges::count_if(best, [&](const auto& each) { return is_level(pairs, each); }),
        best.size());
  }
  return text + fmt::format(" The weakest is {} → {} ({}).", to_text(farthest.layer_a),
                            to_text(farthest.layer_b), evidence(farthest));
}

/// For one pair of networks. A few layers are listed, and more are summed up.
std::vector<std::string> best_matches(const Pairs& pairs,
                                      const std::vector<Pairs::Entry>& entries) {
  constexpr std::size_t most_listed = 4;
  if (pairs.table("pairs").label_columns > 0) {
    return {};
  }
  std::vector<std::string> matches;
  std::vector<Pairs::Entry> best;
  const auto share_layer = [](const auto& a, const auto& b) { return a.layer_a == b.layer_a; };
  for (const auto row : entries | std::views::chunk_by(share_layer)) {
    matches.push_back(best_match(pairs, {row.begin(), row.end()}));
    best.push_back(std::ranges::min(
        row, [&](double a, double b) { return pairs.is_closer(a, b); }, &Pairs::Entry::value));
  }
  if (best.size() > most_listed) {
    return {summary_of(pairs, best)};
  }
  return {fmt::format("By {}, on these points, each layer of a {} this one of b: {}.", pairs.method,
                      pairs.is_distance ? "lies nearest to" : "scores highest with",
                      fmt::join(matches, "; "))};
}

/// Which networks and layers an entry is about.
using Place = std::tuple<std::size_t, std::size_t, Cell, Cell>;

Place place_of(const Pairs::Entry& entry) {
  return {entry.a, entry.b, entry.layer_a, entry.layer_b};
}

struct Chance : Stage<Findings> {
  static constexpr auto summary = "Puts each similarity beside what shuffled points score.";
  static constexpr auto details =
      "Chance can be high: 512 neurons of noise on 1,000 points have a CCA of 0.65. `pairs` has "
      "the `method`, its `value` and the `chance` level, with any intervals, `p` and depths. The "
      "verdict names each layer's best match and, with `resamples`, its lead over the next. More "
      "than four layers are summed up.";
  static constexpr auto example = "of = \"@cka\"\nshuffled = \"@cka_shuffled\"";

  Input<Pairs> of, shuffled;

  void declare(Schema& schema) override {
    schema.input("of", of, "A similarity measure.");
    schema
        .input("shuffled", shuffled,
               "The same, with one side's points shuffled. Without it, `of` needs `chance = true`.")
        .control()
        .optional();
  }

  void check_shuffled() const {
    if (of->method != shuffled->method || of->side_a != shuffled->side_a ||
        of->side_b != shuffled->side_b ||
        !std::ranges::is_permutation(of->layers_a, shuffled->layers_a) ||
        !std::ranges::is_permutation(of->layers_b, shuffled->layers_b) ||
        of->crosses_layers != shuffled->crosses_layers) {
      throw ParameterError("shuffled",
                           "Both must be one measure, of the same networks and layers.");
    }
  }

  /// Those of the measure's table that are carried over.
  std::vector<std::string> further_columns() const {
    std::vector<std::string> columns{"value_low", "value_high", "p", "depth_a", "depth_b"};
    std::erase_if(columns, [&](const std::string& name) { return !of->table("pairs").find(name); });
    return columns;
  }

  void outline(Findings& made) const override {
    if (shuffled) {
      check_shuffled();
    } else if (!of->has_chance) {
      throw ParameterError("of", "Give the measure `chance = true`, or give `shuffled` here.");
    }
    const Table& pairs = of->table("pairs");
    const auto labels = std::span(pairs.columns).first(pairs.label_columns);
    std::vector<std::string> columns{"method", "layer_a", "layer_b", "value", "chance"};
    columns.append_range(further_columns());
    made.methods = {
        "The level of chance is what the same layers score with one side's points shuffled."};
    made.content.tables.push_back({"pairs", columns, {labels.begin(), labels.end()}});
  }

  std::vector<Pairs::Entry> entries_with_chance() const {
    std::vector<Pairs::Entry> entries;
    of->for_each([&](const Pairs::Entry& entry) { entries.push_back(entry); });
    if (!shuffled) {
      return entries;
    }
    std::map<Place, double> chances;
    shuffled->for_each([&](const Pairs::Entry& entry) { chances[place_of(entry)] = entry.value; });
    for (Pairs::Entry& entry : entries) {
      const auto chance = chances.find(place_of(entry));
      if (chance == chances.end()) {
        throw ParameterError("shuffled",
                             fmt::format("It does not compare layer {} with layer {} for every "
                                         "pair of networks that `of` does.",
                                         to_text(entry.layer_a), to_text(entry.layer_b)));
      }
      entry.chance = chance->second;
    }
    return entries;
  }

  void run(Findings& made, Task& /*task*/) const override {
    const std::vector<Pairs::Entry> entries = entries_with_chance();
    const Table& source = of->table("pairs");
    const std::vector<std::string> further = further_columns();
    double closest = entries.front().chance.value();
    auto entry = entries.begin(); // There is one for each row that has a value.
    const std::size_t layer_column = source.index("layer_a");
    for (const auto& source_row : source.rows) {
      const Cell& value = source_row[source.index("value")];
      Cell chance;
      if (to_number(value)) {
        const double level = (entry++)->chance.value();
        closest = of->is_closer(level, closest) ? level : closest;
        chance = level;
      }
      std::vector<Cell> row(std::from_range, std::span(source_row).first(source.label_columns));
      row.insert(row.end(), {of->method, source_row[layer_column], source_row[layer_column + 1],
                             value, chance});
      for (const std::string& column : further) {
        row.push_back(source_row[source.index(column)]);
      }
      made.table("pairs").add(std::move(row));
    }
    made.content.verdicts = best_matches(*of, entries);
    if (entries.size() < source.rows.size()) {
      made.content.verdicts.push_back(
          fmt::format("No value is given for {} of the {} pairs, in which a layer is constant.",
                      source.rows.size() - entries.size(), source.rows.size()));
    }
    made.content.figures = of->content.figures;
    for (Figure& figure : made.content.figures) {
      figure.caption += fmt::format(" In one shuffle of the inputs, the {} value was {:.3f}.",
                                    of->is_distance ? "lowest" : "highest", closest);
    }
  }
};

} // namespace

STRATA_PLUGIN("analysis.chance", Chance);
