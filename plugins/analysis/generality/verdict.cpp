#include "verdict.hpp"

#include <strata/core/words.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace generality {
namespace {

/// From this share of a layer's similarity with other seeds on, it is as like its untrained form.
constexpr double as_alike = 0.99;

/// Places in the list of layers.
using Group = std::vector<std::size_t>;

std::string name_of(const LayerScores& scores, Group places) {
  std::ranges::sort(places);
  std::vector<Cell> layers(std::from_range, std::views::transform(places, [&](std::size_t place) {
                             return scores.layers[place];
                           }));
  return name_layers(layers);
}

/// An interval that holds all of these, rounded outwards to a multiple of `step`.
Interval covering(const std::vector<Interval>& intervals, double step) {
  return {step * std::floor(std::ranges::min(intervals, {}, &Interval::low).low / step),
          step * std::ceil(std::ranges::max(intervals, {}, &Interval::high).high / step)};
}

std::string drops_of(const std::vector<Evidence>& layers, const Group& places) {
  std::vector<Interval> intervals;
  for (const std::size_t place : places) {
    intervals.push_back(layers[place].drop.reading().interval.value());
  }
  const auto [low, high] = covering(intervals, 0.001);
  return low > 0 ? fmt::format("{:.1f}% to {:.1f}%", 100 * low, 100 * high)
                 : fmt::format("at most {:.1f}%", 100 * std::max(high, 0.0));
}

std::string share_of(const std::vector<Evidence>& layers, const Group& places, std::size_t top) {
  std::vector<Interval> intervals;
  for (const std::size_t place : places) {
    intervals.push_back(ratio_interval(layers[place].drop, layers[top].drop).value());
  }
  const auto [low, high] = covering(intervals, 0.01);
  return low > 0 ? fmt::format("{:.2f} to {:.2f}", low, high)
                 : fmt::format("at most {:.2f}", std::max(high, 0.0));
}

std::string dependence(const LayerScores& scores, const std::vector<Evidence>& layers,
                       std::size_t replicates, std::size_t needed) {
  std::vector<double> p_values(
      std::from_range,
      std::views::transform(layers, [](const Evidence& layer) { return layer.p.value_or(1); }));
  p_values = corrected(p_values);
  Group dependent;
  Group unchanged;
  Group others;
  for (std::size_t place = 0; place < layers.size(); ++place) {
    if (layers[place].is_unchanged()) {
      unchanged.push_back(place);
    } else {
      (p_values[place] <= significance ? dependent : others).push_back(place);
    }
  }
  std::vector<std::string> clauses;
  const auto say = [&](const Group& places, const char* of_one, const char* of_many) {
    if (!places.empty()) {
      clauses.push_back(name_of(scores, places) + (places.size() == 1 ? of_one : of_many));
    }
  };
  say(unchanged, " is unchanged by training", " are unchanged by training");
  say(dependent, " depends on the task", " depend on the task");
  if (!dependent.empty()) {
    say(others, " is not shown to", " are not shown to");
  } else {
    clauses.push_back(
        "no layer is shown to depend on the task" +
        (replicates < needed ? fmt::format(", which takes at least {} seeds", needed) : ""));
  }
  return verdict_opening(scores) + listed(clauses, ", and ") + ".";
}

std::string ranking(const LayerScores& scores, const std::vector<Evidence>& layers,
                    const LayerOrder& order, bool is_distance) {
  const char* change = is_distance ? "the distance grows" : "similarity drops";
  constexpr std::size_t most_tiers = 4;
  std::vector<Group> tiers = order.tiers();
  const std::size_t top = tiers.empty() ? 0 : tiers.front().front();
  if (tiers.empty() || !(layers[top].drop.reading().interval->low > 0)) {
    Group all;
    for (std::size_t place = 0; place < layers.size(); ++place) {
      if (!layers[place].drop.parts.empty()) {
        all.push_back(place);
      }
    }
    if (all.empty()) {
      return "";
    }
    return fmt::format(" {} by {} between tasks{}.",
                       is_distance ? "The distance grows" : "Similarity drops",
                       drops_of(layers, all),
                       all.size() > 1 ? ", and no layer is shown to differ from another" : "");
  }
  for (; tiers.size() > most_tiers; tiers.pop_back()) {
    std::ranges::copy(tiers.back(), std::back_inserter(tiers[tiers.size() - 2]));
  }
  std::vector<std::string> parts{
      fmt::format("{} ({})", name_of(scores, tiers[0]), drops_of(layers, tiers[0]))};
  for (const Group& tier : std::span(tiers).subspan(1)) {
    const std::string beside = parts.size() == 1 ? " of " + name_of(scores, {top}) + "'s" : "";
    parts.push_back(
        fmt::format("{} ({}{})", name_of(scores, tier), share_of(layers, tier, top), beside));
  }
  if (parts.size() == 2) {
    return fmt::format(" Between tasks, {} more in {} than in {}.", change, parts[0], parts[1]);
  }
  return fmt::format(" Between tasks, {} most in {}.", change, fmt::join(parts, ", then in "));
}

} // namespace

bool Evidence::is_unchanged() const {
  return untrained_likeness.interval && untrained_likeness.interval->low >= as_alike;
}

LayerClass Evidence::classify(const LayerLimits& limits) const {
  const LayerClass drop_class = classify_layer(drop.reading(), limits);
  if (drop_class != LayerClass::general || !untrained_likeness.interval ||
      untrained_likeness.interval->high < as_alike) {
    return drop_class;
  }
  return is_unchanged() ? LayerClass::unchanged : LayerClass::undecided;
}

std::string verdict(const LayerScores& scores, const std::vector<Evidence>& layers,
                    const LayerOrder& order, std::size_t replicates, std::size_t needed,
                    bool is_distance) {
  return (scores.limits.are_given() ? verdict_by_limits(scores, replicates)
                                    : dependence(scores, layers, replicates, needed)) +
         ranking(scores, layers, order, is_distance);
}

} // namespace generality
