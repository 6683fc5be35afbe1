#include "correlation.hpp"
#include "figures.hpp"
#include "losses.hpp"

#include <strata/core/words.hpp>
#include <strata/findings/statistics.hpp>
#include <strata/stage.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace agreement {
namespace {

std::optional<Match> match(const Labelled<LayerScores>& a, const Labelled<LayerScores>& b) {
  Match both{a.labels, {a.value.get(), b.value.get()}};
  for (const Label& label : b.labels) {
    const auto same = std::ranges::find(a.labels, label.column, &Label::column);
    if (same == a.labels.end()) {
      both.labels.push_back(label);
    } else if (same->value != label.value) {
      return std::nullopt;
    }
  }
  for (const Cell& layer : a.value->layers) {
    if (std::ranges::contains(b.value->layers, layer)) {
      both.layers.push_back(layer);
    }
  }
  return both.layers.empty() ? std::nullopt : std::optional(both);
}

Cell cell_of(std::optional<double> number) {
  return number ? Cell(*number) : Cell();
}

double total_of(const std::map<std::uint64_t, double>& tasks,
                const std::map<std::uint64_t, double>& left_out = {}) {
  double total = 0;
  for (const auto& [id, seconds] : tasks) {
    total += left_out.contains(id) ? 0 : seconds;
  }
  return total;
}

/// Of the first `sides`, since losses from a file have no recorded cost.
Costs add_up_costs(const std::vector<Match>& matches, std::size_t sides, const Task& task) {
  std::array<std::map<std::uint64_t, double>, 2> tasks;
  Costs costs;
  for (std::size_t side = 0; side < sides; ++side) {
    std::map<std::uint64_t, double> training;
    for (const Match& both : matches) {
      tasks.at(side).merge(task.costs(*both.sides.at(side)));
      for (const Input<Value>& subject : both.sides.at(side)->subjects) {
        training.merge(task.costs(*subject));
      }
    }
    costs.total.at(side) = total_of(tasks.at(side));
    costs.added.at(side) = total_of(tasks.at(side), training);
  }
  costs.shared = costs.total[1] - total_of(tasks[1], tasks[0]);
  return costs;
}

std::string duration(double seconds) {
  return seconds < 600 ? to_short_text(seconds) + " s" : to_short_text(seconds / 60) + " min";
}

/// Empty unless both methods have decided some layer.
std::string decisions_compared(const std::vector<Match>& matches) {
  std::size_t decided = 0;
  std::size_t alike = 0;
  std::size_t opposed = 0;
  std::vector<Cell> disputed;
  const std::set<std::optional<LayerClass>> decisions{LayerClass::general, LayerClass::between,
                                                      LayerClass::specific};
  for (const Match& both : matches) {
    for (const Cell& layer : both.layers) {
      const auto first = both.sides[0]->get_class(layer);
      const auto second = both.sides[1]->get_class(layer);
      if (decisions.contains(first) && decisions.contains(second)) {
        ++decided;
        alike += first == second ? 1 : 0;
        if (first != second) {
          disputed.push_back(layer);
        }
        opposed += first != second && first != LayerClass::between && second != LayerClass::between
                       ? 1
                       : 0;
      }
    }
  }
  if (decided == 0) {
    return "";
  }
  return fmt::format("Of the {} that both methods decide, they judge {} alike{}{}.",
                     counted(decided, "layer"), alike,
                     opposed > 0 ? fmt::format(", and are opposed on {}", opposed) : "",
                     matches.size() == 1 && !disputed.empty() && opposed == 0
                         ? ", and differ on " + name_layers(disputed)
                         : "");
}

std::string beyond_depth(const Reading& within, const std::array<std::string, 2>& methods,
                         std::size_t cases) {
  if (!within.interval) {
    return "";
  }
  const auto [low, high] = *within.interval;
  std::string finding = "is not shown to tell more of";
  if (low > 0 || high < 0) {
    finding = low > 0 ? "tells more of" : "runs against";
  }
  return fmt::format("{} {} {}{}: within a layer, across {} cases, their rank correlation is "
                     "{:.2f} (95% interval {:.2f} to {:.2f}).",
                     methods[0], finding, methods[1], high < 0 ? "" : " than depth does", cases,
                     *within.value, low, high);
}

struct Agreement : Stage<Findings> {
  static constexpr auto summary = "How far two methods agree on the layers, and what each cost.";
  static constexpr auto details =
      "Joins two tables of layer scores on `layer` and the gathered axes, and leaves out what only "
      "one has. `layers` has both specificities, and the `drop` that a verdict of the first rests "
      "on. `summary` has `n`, the number of joined scores; "
      "`spearman`, their rank correlation; and `spearman_depth`, that of the layer's number with "
      "the second method. The table `within` has each layer's rank correlation across the gathered "
      "cases, which depth cannot explain, and `spearman_within` is their mean. Its 95% interval "
      "needs five cases, and takes them as independent. A correlation that is undefined is "
      "empty.\n\n"
      "`seconds_a` and `seconds_b` are the recorded processor time of all the tasks behind each "
      "method's joined scores. Both include `seconds_shared`. `seconds_added_a` and "
      "`seconds_added_b` leave out the training of the networks that the method studies.";
  static constexpr auto example = "of = [\"@generality\", \"@transfer\"]";

  std::vector<Gathered<LayerScores>> of;
  std::optional<std::filesystem::path> losses;
  TableKeys table_keys;

  void declare(Schema& schema) override {
    schema.input("of", of, "Two stages that score layers; the second is the baseline.");
    schema.add("losses", losses,
               "In place of the second: a CSV of a transfer test that was run elsewhere. It has a "
               "row for each layer and seed, with `layer`, `selffer_loss`, `transfer_loss` and any "
               "axes in `over`.");
    table_keys.declare(schema, {"losses"});
  }

  void outline(Findings& made) const override {
    if (of.size() + (losses ? 1 : 0) != 2) {
      throw ParameterError("of", fmt::format("Agreement is between two stages, not {}, or between "
                                             "one and `losses`.",
                                             of.size() + (losses ? 1 : 0)));
    }
    const Gathered<LayerScores> second = baseline();
    const std::vector<Match> matches = join(second);
    if (matches.empty()) {
      throw ParameterError("of", "The two stages score no layer in common. Give them the same "
                                 "layers, at the same values of the axes in `over`.");
    }
    made.methods = {
        "Two methods' scores of the layers were compared by Spearman's rank correlation."};
    made.content.tables = {
        Table("layers",
              {"layer", "method_a", "specificity_a", "specificity_a_low", "specificity_a_high",
               "method_b", "specificity_b", "specificity_b_low", "specificity_b_high", "drop_a",
               "drop_a_low", "drop_a_high"},
              columns_of(matches.front().labels)),
        Table("summary", {"method_a", "method_b", "n", "spearman", "spearman_depth", "seconds_a",
                          "seconds_b", "seconds_shared", "seconds_added_a", "seconds_added_b",
                          "spearman_within", "spearman_within_low", "spearman_within_high"}),
        Table("within", {"layer", "cases", "spearman", "spearman_low", "spearman_high", "method_a",
                         "method_b"})};
    made.table("summary").display_names = {{"spearman", "rank correlation"},
                                           {"spearman_depth", "rank correlation of depth alone"},
                                           {"spearman_within", "rank correlation within a layer"},
                                           {"seconds_added", "seconds beyond training"}};
    made.table("within").display_names = {{"spearman", "rank correlation"}};
  }

  void run(Findings& made, Task& task) const override {
    const Gathered<LayerScores> second = baseline();
    const std::vector<Match> matches = join(second);
    std::vector<Scores> both_methods;
    std::vector<Scores> depth_and_baseline;
    std::map<Cell, Cases> by_layer;
    for (std::size_t i = 0; i < matches.size(); ++i) {
      const Places depth(matches[i].sides[0]->layers);
      for (const Cell& layer : matches[i].layers) {
        if (const auto scores = add_layer(matches[i], layer, made.table("layers"))) {
          both_methods.push_back(*scores);
          depth_and_baseline.push_back({depth(layer), (*scores)[1]});
          by_layer.try_emplace(layer, matches.size()).first->second[i] = scores;
        }
      }
    }
    const std::array methods{method_of(matches, 0), method_of(matches, 1)};
    const Reading within = add_within(by_layer, methods, made.table("within"));
    const Costs costs = add_up_costs(matches, of.size(), task);
    const auto of_baseline = [&](double seconds) { return losses ? Cell() : Cell(seconds); };
    std::vector<Cell> row{methods[0],
                          methods[1],
                          static_cast<std::int64_t>(both_methods.size()),
                          cell_of(rank_correlation(both_methods)),
                          cell_of(rank_correlation(depth_and_baseline)),
                          costs.total[0],
                          of_baseline(costs.total[1]),
                          of_baseline(costs.shared),
                          costs.added[0],
                          of_baseline(costs.added[1])};
    within.append_to(row);
    made.table("summary").add(row);

    auto& verdicts = made.content.verdicts = each_methods_verdicts(matches, second);
    // Many verdicts would bury those that sum them up.
    verdicts.insert(verdicts.size() > 2 ? verdicts.begin() : verdicts.end(),
                    {beyond_depth(within, methods, matches.size()), decisions_compared(matches)});
    std::erase(verdicts, "");
    made.content.figures = {by_layer_figure(matches), against_figure(matches)};
    if (!losses) {
      // It ends another verdict, so that a report's answer has room for what was found.
      std::string& last = verdicts.empty() ? verdicts.emplace_back() : verdicts.back().append(" ");
      last +=
          fmt::format("Beyond training the networks, {} took {} of processor time and {} {}. With "
                      "that training, they took {} and {}.",
                      methods[0], duration(costs.added[0]), methods[1], duration(costs.added[1]),
                      duration(costs.total[0]), duration(costs.total[1]));
      made.content.figures.push_back(costs_figure(methods, costs));
    }
  }

private:
  Gathered<LayerScores> baseline() const {
    if (!losses) {
      return of[1];
    }
    const TableFormat format = table_keys.get_format("losses");
    Gathered<LayerScores> read;
    at_key("losses", [&] { read = read_losses(*losses, format, of[0]); });
    return read;
  }

  /// Of more than a few cases, each method's own stage has them.
  std::vector<std::string> each_methods_verdicts(const std::vector<Match>& matches,
                                                 const Gathered<LayerScores>& second) const {
    constexpr std::size_t few = 4;
    std::vector<std::string> verdicts;
    if (matches.size() > few) {
      return verdicts;
    }
    for (std::size_t side = 0; side < 2; ++side) {
      const auto& items = (side == 0 ? of[0] : second).items;
      const auto names = brief_names(items);
      for (std::size_t i = 0; i < items.size(); ++i) {
        const LayerScores* scores = items[i].value.get();
        const auto has_it = [&](const Match& both) { return both.sides.at(side) == scores; };
        if (!scores->content.verdicts.empty() && std::ranges::any_of(matches, has_it)) {
          verdicts.push_back(names[i] + (names[i].empty() ? "" : ": ") +
                             scores->content.verdicts.front());
        }
      }
    }
    return verdicts;
  }

  std::vector<Match> join(const Gathered<LayerScores>& second) const {
    std::vector<Match> matches;
    for (const auto& a : of[0].items) {
      for (const auto& b : second.items) {
        if (auto both = match(a, b)) {
          matches.push_back(std::move(*both));
        }
      }
    }
    return matches;
  }

  /// Returns the layer's scores, if it has both.
  static std::optional<Scores> add_layer(const Match& both, const Cell& layer, Table& table) {
    const Reading a = both.sides[0]->score(layer);
    const Reading b = both.sides[1]->score(layer);
    std::vector<Cell> row = cells_of(both.labels);
    row.insert(row.end(), {layer, both.sides[0]->method});
    a.append_to(row);
    row.emplace_back(both.sides[1]->method);
    b.append_to(row);
    (both.sides[0]->judged == "drop" ? both.sides[0]->score(layer, "drop") : Reading())
        .append_to(row);
    table.add(std::move(row));
    return a.value && b.value ? std::optional(Scores{*a.value, *b.value}) : std::nullopt;
  }

  /// Returns the mean over the layers.
  static Reading add_within(const std::map<Cell, Cases>& by_layer,
                            const std::array<std::string, 2>& methods, Table& table) {
    std::vector<Cases> all;
    for (const auto& [layer, cases] : by_layer) {
      const Reading correlation = correlation_within({cases});
      if (correlation.value) {
        std::vector<Cell> row{layer, std::ssize(cases) -
                                         std::ranges::count(cases, std::optional<Scores>())};
        correlation.append_to(row);
        row.append_range(methods);
        table.add(std::move(row));
        all.push_back(cases);
      }
    }
    return all.empty() ? Reading() : correlation_within(all);
  }
};

} // namespace
} // namespace agreement

STRATA_PLUGIN("analysis.agreement", agreement::Agreement);
