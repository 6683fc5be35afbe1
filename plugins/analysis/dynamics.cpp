#include <strata/core/words.hpp>
#include <strata/findings/pairs.hpp>
#include <strata/findings/statistics.hpp>
#include <strata/stage.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

namespace {

using namespace strata;

/// A layer settles the earlier, the larger the mean height of its curve.
double mean_height(const Series& line) {
  double area = 0;
  for (std::size_t i = 1; i < line.x.size(); ++i) {
    area += (line.x[i] - line.x[i - 1]) * (line.y[i] + line.y[i - 1]) / 2;
  }
  return area / (line.x.back() - line.x.front());
}

std::string order_of_settling(const std::vector<Cell>& layers, const LayerOrder& order,
                              std::size_t runs) {
  if (runs < fewest_replicates) {
    return fmt::format(
        "no order of settling can be told from {}. Gather at least {} seeds with `over`.",
        counted(runs, "run"), fewest_replicates);
  }
  std::vector<std::string> groups;
  for (std::vector<std::size_t> tier : order.tiers()) {
    std::ranges::sort(tier);
    std::vector<Cell> names(std::from_range,
                            std::views::transform(tier, [&](std::size_t i) { return layers[i]; }));
    groups.push_back(name_layers(names));
  }
  if (groups.empty()) {
    return fmt::format("over {} runs, no layer is shown to settle before another.", runs);
  }
  return fmt::format("over {} runs, settling comes earlier in {}.", runs,
                     fmt::join(groups, groups.size() == 2 ? " than in " : ", then in "));
}

struct Dynamics : Stage<Findings> {
  static constexpr auto summary =
      "How far each layer has come towards its final form, through training.";
  static constexpr auto details =
      "Lower layers are more like their final selves even untrained, so `progress` is "
      "(ρ_t − ρ_0) / (1 − ρ_0), with ρ the measure's `value` and ρ_0 that at the first checkpoint. "
      "For a distance, 0 takes the place of 1. "
      "`settling` has each layer's mean progress over the run. Gathered `over` three seeds or "
      "more, it "
      "has a 95% interval, and `order` the differences between layers. "
      "If the measure compared all layers, there is also a matrix of them for each checkpoint.";
  static constexpr auto example = "of = \"@through_training\"";

  Gathered<Pairs> runs;

  void declare(Schema& schema) override {
    schema
        .input("of", runs,
               "A measure of checkpoints, gathered over one axis, `against` the final network.")
        .control();
  }

  void outline(Findings& made) const override {
    const auto is_time = [](const Labels& labels) {
      return labels.size() == 1 && to_number(labels[0].value);
    };
    const Pairs& first = *runs.items.front().value;
    for (const auto& [labels, of] : runs.items) {
      if (of->side_b.size() != 1 || of->side_a.size() < 2 ||
          !std::ranges::all_of(of->side_a, is_time)) {
        throw ParameterError("of",
                             "The measure must gather side a over one axis of checkpoints, and "
                             "have one network as `against`.");
      }
      if (of->side_a != first.side_a || of->layers_a != first.layers_a ||
          of->method != first.method) {
        throw ParameterError("over",
                             "The runs must have the same checkpoints, layers and measure.");
      }
    }
    std::vector<std::string> labels = columns_of(runs.items.front().labels);
    labels.push_back(first.side_a[0][0].column);
    made.methods = {"A layer's progress is the share of the way from its first to its final form "
                    "that it has come, by that measure. Layers were ordered by its mean over "
                    "training, with 95% intervals from a jackknife over runs."};
    made.content.tables = {
        {"progress", {"layer", "value", "progress", "depth", "method"}, labels},
        {"settling",
         {"layer", "mean_progress", "mean_progress_low", "mean_progress_high", "depth", "method"}},
        LayerOrder::table()};
  }

  /// Of the first run.
  Figure matrices() const {
    const Input<Pairs>& of = runs.items.front().value;
    const Places rows(of->layers_a);
    const Places columns(of->layers_b);
    Figure figure{"matrices", "Each layer through training, against each final layer",
                  "By " + of->method + ". The diagonal is a layer against its own final form."};
    const std::size_t count = of->layers_a.size();
    const Interval ends{1, static_cast<double>(count)};
    Interval colours{0, 1};
    if (of->is_distance) {
      colours.high = 0;
      of->for_each(
          [&](const Pairs::Entry& entry) { colours.high = std::max(colours.high, entry.value); });
    }
    std::vector<HeatMap> maps(of->side_a.size(),
                              {.label = of->is_distance ? "distance" : "similarity",
                               .columns = count,
                               .rows = count,
                               .x = ends,
                               .y = ends,
                               .values = std::vector<float>(count * count, NAN),
                               .range = colours});
    const auto place = [&](const Cell& layer) {
      return static_cast<std::size_t>(std::ranges::find(of->layers_a, layer) -
                                      of->layers_a.begin());
    };
    of->for_each([&](const Pairs::Entry& entry) {
      maps[entry.a].values[place(entry.layer_a) * count + place(entry.layer_b)] =
          static_cast<float>(entry.value);
    });
    for (std::size_t i = 0; i < maps.size(); ++i) {
      figure.panels.push_back({.title = to_text(of->side_a[i]),
                               .x = columns.axis("final layer"),
                               .y = rows.axis("layer"),
                               .map = maps[i]});
    }
    return figure;
  }

  /// Adds one run's rows, and returns each layer's curve. A layer that never changed has none.
  static std::map<Cell, Series> add_progress(const Labelled<Pairs>& run, Table& table) {
    run.value->require_all_values();
    std::map<Cell, double> starts;
    std::map<Cell, Series> curves;
    run.value->for_each([&](const Pairs::Entry& entry) {
      const Cell& layer = entry.layer_a;
      if (layer != entry.layer_b) {
        return;
      }
      const Cell& time = run.value->side_a[entry.a][0].value;
      const double start = starts.try_emplace(layer, entry.value).first->second;
      std::vector<Cell> row = cells_of(run.labels);
      row.insert(row.end(), {time, layer, entry.value, Cell()});
      const double end = run.value->is_distance ? 0 : 1;
      if (std::abs(end - start) > 1e-9) {
        const double progress = (entry.value - start) / (end - start);
        row.back() = progress;
        add_point(curves[layer], to_number(time).value(), {progress});
      }
      row.insert(row.end(), {depth_of(run.value->depths_a, layer), run.value->method});
      table.add(std::move(row));
    });
    return curves;
  }

  static Series mean_curve(const Cell& layer, const std::vector<Series>& curves) {
    Series mean{"layer " + to_text(layer)};
    for (std::size_t i = 0; i < curves.front().x.size(); ++i) {
      std::vector<double> values(
          std::from_range,
          std::views::transform(curves, [i](const Series& each) { return each.y[i]; }));
      add_point(mean, curves.front().x[i], Jackknifed::mean_of(values).reading());
    }
    return mean;
  }

  void run(Findings& made, Task& /*task*/) const override {
    const Pairs& first = *runs.items.front().value;
    std::map<Cell, std::vector<Series>> curves;
    for (const Labelled<Pairs>& each : runs.items) {
      for (auto& [layer, curve] : add_progress(each, made.table("progress"))) {
        curves[layer].push_back(std::move(curve));
      }
    }
    Panel panel{"", {first.side_a[0][0].column}, {"progress"}};
    std::vector<Cell> layers;
    std::vector<Jackknifed> heights;
    for (const Cell& layer : first.layers_a) {
      if (curves[layer].size() < runs.items.size()) {
        continue;
      }
      panel.series.push_back(mean_curve(layer, curves[layer]));
      std::vector<double> values(std::from_range,
                                 std::views::transform(curves[layer], mean_height));
      std::vector<Cell> row{layers.emplace_back(layer)};
      heights.emplace_back(Jackknifed::mean_of(values)).reading().append_to(row);
      row.insert(row.end(), {depth_of(first.depths_a, layer), first.method});
      made.table("settling").add(std::move(row));
    }
    const LayerOrder order(layers, heights);
    order.fill(made.table("order"), first.method);
    if (layers.size() > 1 && first.side_a.size() > 2) {
      made.content.verdicts = {fmt::format("By {}, {}", first.method,
                                           order_of_settling(layers, order, runs.items.size()))};
    }
    made.content.figures = {
        {"progress",
         "Each layer's progress towards its final form",
         "By " + first.method +
             ": 0 at the first checkpoint, and 1 at the end. Any bands are 95% intervals.",
         {panel}}};
    if (first.crosses_layers && first.layers_a == first.layers_b && first.layers_a.size() > 1) {
      made.content.figures.push_back(matrices());
    }
  }
};

} // namespace

STRATA_PLUGIN("analysis.dynamics", Dynamics);
