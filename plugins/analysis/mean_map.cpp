#include <strata/findings/pairs.hpp>
#include <strata/findings/statistics.hpp>
#include <strata/stage.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

namespace {

using namespace strata;

/// The values of one pair of layers. Pairs that share a replicate are not independent.
class Mean {
public:
  void add(double value, const std::set<std::vector<Cell>>& replicates) {
    all_.add(value);
    for (const auto& replicate : replicates) {
      with_[replicate].add(value);
    }
  }

  std::size_t pairs() const { return all_.count; }
  Jackknifed jackknifed() const {
    Jackknifed mean{all_.sum / static_cast<double>(all_.count)};
    for (const Sum& part : with_ | std::views::values) {
      if (part.count == all_.count) {
        return {mean.value};
      }
      mean.parts.push_back((all_.sum - part.sum) / static_cast<double>(all_.count - part.count));
    }
    return mean;
  }

private:
  struct Sum {
    double sum = 0;
    std::size_t count = 0;

    void add(double value) {
      sum += value;
      ++count;
    }
  };
  Sum all_;
  std::map<std::vector<Cell>, Sum> with_;
};

/// The means of the pairs whose other axes have these values.
struct Map {
  Labels labels;
  std::map<std::pair<Cell, Cell>, Mean> means;
};

struct MeanMap : Stage<Findings> {
  static constexpr auto summary =
      "The mean map of layers against layers, with intervals over seeds.";
  static constexpr auto details =
      "The table `map` has each pair of layers' mean `value` over the ordered `pairs` of networks, "
      "leaving "
      "out a network against itself. Its 95% interval is from a jackknife over the replicates, "
      "since pairs share networks, and needs three. The measure may gather the replicates, or this "
      "stage may with `over`. Each value of any other gathered axis gets its own map.";
  static constexpr auto example = "of = \"@cka\"";

  Gathered<Pairs> of;
  std::string replicate = "seed";

  void declare(Schema& schema) override {
    schema.input("of", of, "A measure, usually with `layers = \"all\"`.");
    schema.add("replicate", replicate, "The axis to take the mean over.");
  }

  const Pairs& first() const { return *of.items.front().value; }

  /// Sorts a pair of networks' labels into those of its replicates and the others.
  std::pair<std::set<std::vector<Cell>>, Labels> sorted(const Labelled<Pairs>& item, std::size_t a,
                                                        std::size_t b) const {
    std::set<std::vector<Cell>> replicates;
    Labels others;
    for (const auto& [labels, suffix] :
         {std::pair(&item.labels, ""), std::pair(&item.value->side_a[a], "_a"),
          std::pair(&item.value->side_b[b], "_b")}) {
      std::vector<Cell> own;
      for (const Label& label : *labels) {
        if (label.axis == replicate) {
          own.push_back(label.value);
        } else {
          others.push_back({label.axis + suffix, label.column + suffix, label.value});
        }
      }
      if (!own.empty()) {
        replicates.insert(own);
      }
    }
    return {replicates, others};
  }

  void outline(Findings& made) const override {
    for (const auto& [labels, pairs] : of.items) {
      if (pairs->method != first().method || pairs->layers_a != first().layers_a ||
          pairs->layers_b != first().layers_b) {
        throw ParameterError("over", "All that it gathers must have the same measure and layers.");
      }
    }
    const auto [replicates, others] = sorted(of.items.front(), 0, 0);
    if (replicates.empty()) {
      throw ParameterError("of",
                           fmt::format("Neither the measure nor this stage gathers '{}'. Add it "
                                       "to the `over` of one, or name another `replicate`.",
                                       replicate));
    }
    if (first().against_itself && first().side_a.size() == 1 && !first().crosses_layers) {
      throw ParameterError(
          "of", fmt::format("Each layer meets only itself. Give the measure `over = \"{}\"`.",
                            replicate));
    }
    made.content.tables.push_back({"map",
                                   {"layer_a", "layer_b", "value", "value_low", "value_high",
                                    "pairs", "depth_a", "depth_b", "method"},
                                   columns_of(others)});
  }

  std::vector<Map> gather() const {
    std::vector<Map> maps;
    for (const Labelled<Pairs>& item : of.items) {
      const bool skips_own = item.value->against_itself && item.value->side_a.size() > 1;
      item.value->for_each([&](const Pairs::Entry& entry) {
        if (skips_own && entry.a == entry.b) {
          return;
        }
        const auto [replicates, others] = sorted(item, entry.a, entry.b);
        auto map = std::ranges::find(maps, others, &Map::labels);
        if (map == maps.end()) {
          map = maps.insert(map, {others});
        }
        map->means[{entry.layer_a, entry.layer_b}].add(entry.value, replicates);
      });
    }
    return maps;
  }

  Panel blank_panel(std::string title, std::string label) const {
    const auto axis_of = [](const std::vector<Cell>& layers, const char* name) {
      FigureAxis axis{name};
      for (const auto& [index, layer] : std::views::enumerate(layers)) {
        axis.ticks.push_back({static_cast<double>(index + 1), to_short_text(layer)});
      }
      return axis;
    };
    const std::size_t columns = first().layers_b.size();
    const std::size_t rows = first().layers_a.size();
    return {.title = std::move(title),
            .x = axis_of(first().layers_b, "layer of b"),
            .y = axis_of(first().layers_a, "layer of a"),
            .map = HeatMap{.label = std::move(label),
                           .columns = columns,
                           .rows = rows,
                           .x = {1, static_cast<double>(columns)},
                           .y = {1, static_cast<double>(rows)},
                           .values = std::vector<float>(rows * columns, NAN)}};
  }

  /// Returns the farthest that an interval reaches from its mean, if there is one.
  std::optional<double> add_map(const Map& map, Table& table, Figure& figure) const {
    Panel means =
        blank_panel(to_text(map.labels), first().is_distance ? "mean distance" : "mean value");
    Panel reaches = blank_panel(to_text(map.labels), "± at 95%");
    std::optional<double> farthest;
    for (const auto& [cell, layers] :
         std::views::enumerate(std::views::cartesian_product(first().layers_a, first().layers_b))) {
      const auto& [layer_a, layer_b] = layers;
      const auto mean = map.means.find({layer_a, layer_b});
      if (mean == map.means.end()) {
        continue;
      }
      const Reading reading = mean->second.jackknifed().reading(first().range);
      std::vector<Cell> row = cells_of(map.labels);
      row.insert(row.end(), {layer_a, layer_b});
      reading.append_to(row);
      row.insert(row.end(), {static_cast<std::int64_t>(mean->second.pairs()),
                             depth_of(first().depths_a, layer_a),
                             depth_of(first().depths_b, layer_b), first().method});
      table.add(std::move(row));
      const double value = reading.value.value();
      const auto place = static_cast<std::size_t>(cell);
      means.map.value().values[place] = static_cast<float>(value);
      if (reading.interval) {
        const double reach =
            std::max(reading.interval->high - value, value - reading.interval->low);
        reaches.map.value().values[place] = static_cast<float>(reach);
        farthest = std::max(farthest.value_or(0), reach);
      }
    }
    figure.panels.push_back(std::move(means));
    if (farthest) {
      figure.panels.push_back(std::move(reaches));
    }
    return farthest;
  }

  void run(Findings& made, Task& /*task*/) const override {
    Figure figure{
        "map", fmt::format("The mean over {}, by {}", replicate, first().method),
        fmt::format("Each cell is a pair of layers' mean `value`, or how far its 95% interval "
                    "reaches either way.{}",
                    first().is_distance ? " Less is more alike." : "")};
    std::optional<double> farthest;
    for (const Map& map : gather()) {
      farthest = std::max(farthest, add_map(map, made.table("map"), figure));
    }
    made.content.figures = {figure};
    made.content.verdicts = {
        farthest
            ? fmt::format("By {}, on these inputs, each mean over {} is known to within {} at 95%.",
                          first().method, replicate, to_short_text(*farthest))
            : fmt::format("By {}, the means have no intervals. Those take {} values of {}.",
                          first().method, fewest_replicates, replicate)};
  }
};

} // namespace

STRATA_PLUGIN("analysis.mean_map", MeanMap);
