#include <strata/core/error.hpp>
#include <strata/core/words.hpp>
#include <strata/findings/scores.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <utility>

namespace strata {
namespace {

constexpr std::array layer_class_names{"undecided", "general", "between", "specific", "unchanged"};

/// More seeds than this are not worth naming.
constexpr double most_seeds = 1000;

/// The interval narrows as the root of the seeds, until it clears the nearest limit.
double seeds_to_settle(const LayerScores& scores, const Cell& layer, std::size_t replicates) {
  const Reading score = scores.score(layer, scores.judged);
  const auto place = [&](double value) { return scores.is_logarithmic ? std::log(value) : value; };
  const auto count = static_cast<double>(replicates);
  const double error =
      (place(score.interval->high) - place(score.interval->low)) / 2 / reach_at(count - 1);
  const double room = std::min(std::abs(place(*score.value) - place(*scores.limits.general_under)),
                               std::abs(place(*score.value) - place(*scores.limits.specific_over)));
  double seeds = count + 1;
  while (seeds <= most_seeds && reach_at(seeds - 1) * error * std::sqrt(count / seeds) > room) {
    seeds = std::ceil(1.1 * seeds);
  }
  const double step = seeds > 100 ? 50 : (seeds > 20 ? 5 : 1);
  return step * std::ceil(seeds / step);
}

std::string way_to_settle(const LayerScores& scores, const std::vector<Cell>& undecided,
                          std::size_t replicates) {
  constexpr std::size_t most_listed = 4;
  std::vector<double> needed;
  for (const Cell& layer : undecided) {
    if (replicates < 2 || !scores.score(layer, scores.judged).interval) {
      return fmt::format(", since an interval takes at least {} seeds", fewest_replicates);
    }
    needed.push_back(seeds_to_settle(scores, layer, replicates));
  }
  const auto about = [](double seeds) {
    return seeds > most_seeds ? fmt::format("over {}", most_seeds) : fmt::format("about {}", seeds);
  };
  if (needed.size() > most_listed) {
    return fmt::format(", of which {} seeds would settle the first",
                       about(std::ranges::min(needed)));
  }
  std::vector<std::string> counts(std::from_range, std::views::transform(needed, about));
  return fmt::format(", which {} seeds would settle{}", listed(counts),
                     counts.size() > 1 ? ", in that order" : "");
}

void add_limits(Panel& panel, const LayerLimits& limits) {
  if (panel.x.ticks.empty() && panel.series.front().x.empty()) {
    return;
  }
  std::vector<double> places = panel.series.front().x;
  for (const Tick& tick : panel.x.ticks) {
    places.push_back(tick.position);
  }
  const auto [first, last] = std::ranges::minmax(places);
  for (const auto& [name, limit] : {std::pair("general below", *limits.general_under),
                                    std::pair("specific above", *limits.specific_over)}) {
    panel.series.push_back({name, Series::Style::guide, {first - 0.2, last + 0.2}, {limit, limit}});
  }
}

} // namespace

void LayerLimits::declare(Schema& schema, const std::string& quantity) {
  schema
      .add("general_under", general_under,
           fmt::format("A layer is general if the whole interval of its `{}` is lower.", quantity))
      .positive();
  schema.add("specific_over", specific_over, "It is specific if the whole interval is higher.")
      .positive();
}

void LayerLimits::check() const {
  if (general_under.has_value() != specific_over.has_value()) {
    throw ParameterError(
        general_under ? "general_under" : "specific_over",
        "Give both `general_under` and `specific_over`, or neither. They may be equal.");
  }
  if (general_under > specific_over) {
    throw ParameterError(
        "general_under",
        fmt::format("It must not exceed `specific_over`, which is {}.", *specific_over));
  }
}

std::string to_string(LayerClass layer_class) {
  return layer_class_names.at(std::to_underlying(layer_class));
}

LayerClass classify_layer(const Reading& score, const LayerLimits& limits) {
  if (!score.interval) {
    return LayerClass::undecided;
  }
  const auto [low, high] = *score.interval;
  if (high < limits.general_under) {
    return LayerClass::general;
  }
  if (low > limits.specific_over) {
    return LayerClass::specific;
  }
  return low >= limits.general_under && high <= limits.specific_over ? LayerClass::between
                                                                     : LayerClass::undecided;
}

void LayerScores::add_table(const std::string& name, const std::vector<std::string>& quantities,
                            const std::vector<std::string>& further_columns) {
  std::vector<std::string> columns = interval_columns(quantities);
  columns.insert(columns.begin(), "layer");
  columns.insert(columns.end(), further_columns.begin(), further_columns.end());
  content.tables.emplace_back(name, columns);
  table_name_ = name;
}

const std::vector<Cell>* LayerScores::row_of(const Cell& layer) const {
  const auto& rows = table(table_name_).rows;
  const auto found = std::ranges::find(rows, layer, [](const auto& row) { return row.front(); });
  return found == rows.end() ? nullptr : &*found;
}

Reading LayerScores::score(const Cell& layer, const std::string& quantity) const {
  const auto* row = row_of(layer);
  return row != nullptr ? read(table(table_name_), *row, quantity) : Reading();
}

std::optional<LayerClass> LayerScores::get_class(const Cell& layer) const {
  const auto* row = row_of(layer);
  const auto column = table(table_name_).find("verdict");
  if (row == nullptr || !column) {
    return std::nullopt;
  }
  const auto* it = std::ranges::find(layer_class_names, to_text((*row)[*column]));
  return it == layer_class_names.end()
             ? std::nullopt
             : std::optional(static_cast<LayerClass>(it - layer_class_names.begin()));
}

std::string verdict_opening(const LayerScores& scores) {
  return fmt::format("By {}, {}", scores.method,
                     scores.is_checked ? "" : "on networks whose training was not checked, ");
}

std::string verdict_by_limits(const LayerScores& scores, std::size_t replicates) {
  std::map<std::optional<LayerClass>, std::vector<Cell>> groups;
  for (const Cell& layer : scores.layers) {
    groups[scores.get_class(layer)].push_back(layer);
  }
  std::vector<std::string> clauses;
  const auto say = [&](LayerClass layer_class, const std::string& words) {
    if (const std::vector<Cell>& layers = groups[layer_class]; !layers.empty()) {
      clauses.push_back(
          fmt::format("{} {} {}", name_layers(layers), layers.size() == 1 ? "is" : "are", words));
    }
  };
  const double low = *scores.limits.general_under;
  const double high = *scores.limits.specific_over;
  say(LayerClass::unchanged, "unchanged by training");
  say(LayerClass::general, fmt::format("general ({} under {})", scores.judged, low));
  say(LayerClass::between, fmt::format("between ({} from {} to {})", scores.judged, low, high));
  say(LayerClass::specific, fmt::format("specific ({} over {})", scores.judged, high));
  say(LayerClass::undecided,
      "undecided" + way_to_settle(scores, groups[LayerClass::undecided], replicates));
  return verdict_opening(scores) + listed(clauses, ", and ") + ".";
}

Panel panel_by_layer(const std::vector<std::pair<std::string, const LayerScores*>>& named_scores,
                     const std::string& column) {
  std::vector<Cell> layers;
  for (const auto& [name, scores] : named_scores) {
    layers.insert(layers.end(), scores->layers.begin(), scores->layers.end());
  }
  const Places places(layers);
  const LayerScores& first = *named_scores.front().second;
  Panel panel{first.method, places.axis("layer"), {column}};
  for (const auto& [name, scores] : named_scores) {
    Series& series = panel.series.emplace_back(Series{name});
    for (const Cell& layer : scores->layers) {
      add_point(series, places(layer), scores->score(layer, column));
    }
  }
  const bool share_limits = std::ranges::all_of(
      named_scores, [&](const auto& named) { return named.second->limits == first.limits; });
  if (column == first.judged) {
    panel.y.log = first.is_logarithmic;
    if (first.limits.are_given() && share_limits) {
      add_limits(panel, first.limits);
    }
  }
  return panel;
}

} // namespace strata
