#include "sdk/similarity/draws.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>

namespace strata {
namespace {

Selection selection_of(std::vector<std::size_t> points) {
  return std::make_shared<const std::vector<std::size_t>>(std::move(points));
}

std::vector<double> standardised(std::vector<double> values) {
  constexpr double rounding = 1e-7; // Of sums in float32. A smaller spread is none.
  const auto count = static_cast<double>(values.size());
  const double mean = std::reduce(values.begin(), values.end()) / count;
  double squares = 0;
  for (const double value : values) {
    squares += (value - mean) * (value - mean);
  }
  const double spread = std::sqrt(squares / count);
  for (double& value : values) {
    value = spread > rounding * std::abs(mean) ? (value - mean) / spread : 0;
  }
  return values;
}

/// Each distinct mask of a side, once.
std::vector<std::shared_ptr<const Mask>> collect_masks(const Gathered<Activations>& side) {
  std::vector<std::shared_ptr<const Mask>> masks;
  for (const auto& item : side.items) {
    for (const Layer& layer : item.value->layers) {
      const auto is_equal = [&](const auto& mask) { return mask->starts == layer.mask->starts; };
      if (layer.mask && std::ranges::none_of(masks, is_equal)) {
        masks.push_back(layer.mask);
      }
    }
  }
  return masks;
}

} // namespace

// If the sides depend on each other only through one side's lengths, they are independent given
// those lengths. Stratifying by the other side's too would only cost power.
SamplingDesign infer_sampling_design(const Gathered<Activations>& a,
                                     const Gathered<Activations>& b) {
  std::vector<const Activations*> networks;
  for (const auto* side : {&a, &b}) {
    for (const auto& item : side->items) {
      networks.push_back(item.value.get());
    }
  }
  auto masks = collect_masks(a);
  return {group_repeated_inputs(networks), masks.empty() ? collect_masks(b) : std::move(masks)};
}

Draws::Draws(Layer layer, const SamplingDesign& design)
    : layer_(std::move(layer)), unit_count_(design.units.count), run_points_(layer_.points) {
  const auto get_input = [&](std::size_t point) {
    return layer_.token ? layer_.token(point).input : point;
  };
  std::vector<std::size_t> first_points(unit_count_, layer_.points);
  unit_of_point_.reserve(layer_.points);
  for (std::size_t point = 0; point < layer_.points; ++point) {
    const std::size_t unit = unit_of_point_.emplace_back(design.units.of_input[get_input(point)]);
    first_points[unit] = std::min(first_points[unit], point);
  }
  std::ranges::iota(run_points_, 0);
  std::ranges::stable_sort(run_points_, {},
                           [&](std::size_t point) { return first_points[unit_of_point_[point]]; });
  for (std::size_t i = 0; i < layer_.points; ++i) {
    if (i == 0 || unit_of_point_[run_points_[i]] != unit_of_point_[run_points_[i - 1]]) {
      run_offsets_.push_back(i);
    }
  }
  run_offsets_.push_back(layer_.points);

  std::map<std::vector<std::size_t>, Stratum> strata;
  std::vector<std::size_t> key;
  for (std::size_t run = 0; run + 1 < run_offsets_.size(); ++run) {
    key.clear();
    for (const auto& mask : design.masks) {
      key.push_back(mask->of(get_input(get_run(run).front())).size());
    }
    for (const std::size_t point : get_run(run)) {
      key.push_back(get_position(point));
    }
    strata[key].push_back(run);
  }
  for (Stratum& stratum : strata | std::views::values) {
    strata_.push_back(std::move(stratum));
  }
}

std::span<const std::size_t> Draws::get_run(std::size_t run) const {
  return std::span(run_points_)
      .subspan(run_offsets_[run], run_offsets_[run + 1] - run_offsets_[run]);
}

std::size_t Draws::get_position(std::size_t point) const {
  return layer_.token ? layer_.token(point).position : 0;
}

void Draws::apply_order(const Stratum& stratum, const std::vector<std::size_t>& order,
                        std::vector<std::size_t>& selection) const {
  for (std::size_t i = 0; i < stratum.size(); ++i) {
    const auto targets = get_run(stratum[i]);
    const auto sources = get_run(stratum[order[i]]);
    for (std::size_t k = 0; k < targets.size(); ++k) {
      selection[targets[k]] = sources[k];
    }
  }
}

void Draws::apply_cycle(const Stratum& cycle, std::vector<std::size_t>& selection) const {
  // By the position, and by the number of earlier points of the same run at that position.
  std::map<std::pair<std::size_t, std::size_t>, std::vector<std::size_t>> rings;
  for (const std::size_t run : cycle) {
    std::map<std::size_t, std::size_t> occurrence_counts;
    for (const std::size_t point : get_run(run)) {
      const std::size_t position = get_position(point);
      rings[{position, occurrence_counts[position]++}].push_back(point);
    }
  }
  for (const std::vector<std::size_t>& ring : rings | std::views::values) {
    for (std::size_t i = 0; i < ring.size(); ++i) {
      selection[ring[i]] = ring[(i + 1) % ring.size()];
    }
  }
}

Selection Draws::half(std::size_t index) const {
  const std::vector<std::size_t> order =
      Random(0).stream("halves").stream(index).permutation(unit_count_);
  std::vector<std::size_t> points;
  for (std::size_t point = 0; point < layer_.points; ++point) {
    if (order[unit_of_point_[point]] < unit_count_ / 2) {
      points.push_back(point);
    }
  }
  return selection_of(std::move(points));
}

Selection Draws::permutation(std::size_t index) const {
  const Random random = Random(0).stream("permutations").stream(index);
  std::vector<std::size_t> points(layer_.points);
  for (const Stratum& stratum : strata_) {
    apply_order(stratum, random.stream(stratum.front()).permutation(stratum.size()), points);
  }
  return selection_of(std::move(points));
}

Selection Draws::shuffle() const {
  // `shuffled_order` keeps the reads of a large layer local, and leaves few fixed points in it.
  constexpr std::size_t large_stratum_size = 1 << 16;
  const Random random = Random(0).stream("chance");
  std::vector<std::size_t> points(layer_.points);
  Stratum singletons;
  for (const Stratum& stratum : strata_) {
    if (stratum.size() == 1) {
      singletons.push_back(stratum.front());
    } else if (get_run(stratum.front()).size() == 1 &&
               (strata_.size() == 1 || stratum.size() > large_stratum_size)) {
      const Layer extent{.shape = layer_.shape, .points = stratum.size()};
      apply_order(stratum, shuffled_order(extent, random), points);
    } else {
      Stratum cycle = random.stream(stratum.front()).permutation(stratum.size());
      std::ranges::transform(cycle, cycle.begin(), [&](std::size_t i) { return stratum[i]; });
      apply_cycle(cycle, points);
    }
  }
  apply_cycle(singletons, points);
  return selection_of(std::move(points));
}

std::size_t Draws::count_exchangeable_units() const {
  std::size_t count = 0;
  for (const Stratum& stratum : strata_) {
    count += stratum.size() > 1 ? stratum.size() : 0;
  }
  return count;
}

// The observed arrangement counts as one of the permutations throughout, which makes the test
// exact.
std::vector<double> corrected_p_values(const std::vector<std::vector<double>>& statistics) {
  constexpr double tie = 1e-6;
  std::vector<double> largest;
  std::vector<double> p_values;
  p_values.reserve(statistics.size());
  for (const std::vector<double>& values : statistics) {
    const std::vector<double> scores = standardised(values);
    largest.resize(scores.size(), -HUGE_VAL);
    std::ranges::transform(largest, scores, largest.begin(), std::ranges::max);
    p_values.push_back(scores.front());
  }
  for (double& p : p_values) {
    const auto as_large = std::ranges::count_if(
        largest, [observed = p](double score) { return score >= observed - tie; });
    p = static_cast<double>(as_large) / static_cast<double>(largest.size());
  }
  return p_values;
}

} // namespace strata
