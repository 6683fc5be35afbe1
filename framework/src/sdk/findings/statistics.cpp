#include <strata/core/words.hpp>
#include <strata/findings/statistics.hpp>
#include <strata/numerics/statistics.hpp>

#include <boost/math/distributions/students_t.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <ranges>

namespace strata {
namespace {

/// Similarities are summed in float32, so a smaller difference is no evidence, however steady.
constexpr double rounding = 1e-7;

double covariance(const Jackknifed& a, const Jackknifed& b) {
  const double mean_a = compute_mean(a.parts);
  const double mean_b = compute_mean(b.parts);
  double sum = 0;
  for (std::size_t i = 0; i < a.parts.size(); ++i) {
    sum += (a.parts[i] - mean_a) * (b.parts[i] - mean_b);
  }
  const auto count = static_cast<double>(a.parts.size());
  return sum * (count - 1) / count;
}

double degrees_of(const Jackknifed& statistic) {
  return static_cast<double>(statistic.parts.size() - 1);
}

double two_sided_p(const Jackknifed& difference) {
  const double t = std::abs(*difference.value) / std::max(difference.standard_error(), rounding);
  return 2 * cdf(boost::math::students_t(degrees_of(difference)), -t);
}

} // namespace

double reach_at(double degrees_of_freedom) {
  return quantile(boost::math::students_t(degrees_of_freedom), 1 - significance / 2);
}

std::vector<double> corrected(const std::vector<double>& p_values) {
  std::vector<std::size_t> order(p_values.size());
  std::ranges::iota(order, 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return p_values[i]; });
  std::vector<double> adjusted(p_values.size());
  double largest = 0;
  for (std::size_t rank = 0; rank < order.size(); ++rank) {
    largest = std::max(largest, static_cast<double>(order.size() - rank) * p_values[order[rank]]);
    adjusted[order[rank]] = std::min(largest, 1.0);
  }
  return adjusted;
}

Jackknifed Jackknifed::mean_of(const std::vector<double>& values) {
  Jackknifed statistic{compute_mean(values)};
  const auto count = static_cast<double>(values.size());
  if (values.size() >= fewest_replicates) {
    for (const double value : values) {
      statistic.parts.push_back((count * *statistic.value - value) / (count - 1));
    }
  }
  return statistic;
}

double Jackknifed::standard_error() const {
  return std::sqrt(covariance(*this, *this));
}

Reading Jackknifed::reading(Interval possible) const {
  if (parts.empty()) {
    return {value};
  }
  const double reach = reach_at(degrees_of(*this)) * standard_error();
  return {value, Interval{std::clamp(possible.low, *value - reach, *value),
                          std::clamp(possible.high, *value, *value + reach)}};
}

Jackknifed operator-(const Jackknifed& a, const Jackknifed& b) {
  if (!a.value || !b.value) {
    return {};
  }
  Jackknifed difference{*a.value - *b.value};
  if (a.parts.size() == b.parts.size()) {
    std::ranges::transform(a.parts, b.parts, std::back_inserter(difference.parts), std::minus());
  }
  return difference;
}

// The ratios r for which numerator − r · denominator is within its reach of 0.
std::optional<Interval> ratio_interval(const Jackknifed& numerator, const Jackknifed& denominator) {
  if (numerator.parts.empty() || numerator.parts.size() != denominator.parts.size()) {
    return std::nullopt;
  }
  const double reach_squared = std::pow(reach_at(degrees_of(numerator)), 2);
  const auto term = [&](const Jackknifed& a, const Jackknifed& b) {
    return *a.value * *b.value - reach_squared * covariance(a, b);
  };
  const double square = term(denominator, denominator);
  if (square <= 0) {
    return std::nullopt;
  }
  const double middle = term(numerator, denominator) / square;
  const double half =
      std::sqrt(std::max(0.0, middle * middle - term(numerator, numerator) / square));
  return Interval{middle - half, middle + half};
}

Table LayerOrder::table() {
  return {"order",
          {"layer_a", "layer_b", "difference", "difference_low", "difference_high", "p", "method"}};
}

LayerOrder::LayerOrder(std::vector<Cell> layers, std::vector<Jackknifed> quantities)
    : layers_(std::move(layers)), quantities_(std::move(quantities)),
      p_(layers_.size(), std::vector<std::optional<double>>(layers_.size())) {
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  std::vector<double> p_values;
  for (std::size_t a = 0; a < layers_.size(); ++a) {
    for (std::size_t b = 0; b < a; ++b) {
      if (const Jackknifed difference = quantities_[a] - quantities_[b];
          !difference.parts.empty()) {
        pairs.emplace_back(a, b);
        p_values.push_back(two_sided_p(difference));
      }
    }
  }
  p_values = corrected(p_values);
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const auto [a, b] = pairs[i];
    p_[a][b] = p_[b][a] = p_values[i];
  }
}

void LayerOrder::fill(Table& order, const std::string& method) const {
  for (std::size_t a = 0; a < layers_.size(); ++a) {
    for (std::size_t b = 0; b < a; ++b) {
      std::vector<Cell> row{layers_[a], layers_[b]};
      (quantities_[a] - quantities_[b]).reading().append_to(row);
      row.push_back(p_[a][b] ? Cell(*p_[a][b]) : Cell());
      row.emplace_back(method);
      order.add(std::move(row));
    }
  }
}

bool LayerOrder::exceeds(std::size_t a, std::size_t b) const {
  return p_[a][b] && *p_[a][b] <= significance && quantities_[a].value > quantities_[b].value;
}

std::vector<std::vector<std::size_t>> LayerOrder::tiers() const {
  std::vector<std::size_t> falling;
  for (std::size_t layer = 0; layer < layers_.size(); ++layer) {
    if (!quantities_[layer].parts.empty()) {
      falling.push_back(layer);
    }
  }
  std::ranges::stable_sort(falling, std::greater(),
                           [&](std::size_t layer) { return quantities_[layer].value; });
  std::vector<std::vector<std::size_t>> tiers(1);
  for (auto next = falling.begin(); next != falling.end(); ++next) {
    const auto exceeds_the_rest = [&](std::size_t above) {
      return std::all_of(next, falling.end(),
                         [&](std::size_t below) { return exceeds(above, below); });
    };
    if (next != falling.begin() && std::all_of(falling.begin(), next, exceeds_the_rest)) {
      tiers.emplace_back();
    }
    tiers.back().push_back(*next);
  }
  if (tiers.size() > 1) {
    return tiers;
  }
  // No cut divides them all, but one layer may still exceed some.
  for (const std::size_t above : falling) {
    std::vector<std::size_t> lower(
        std::from_range,
        std::views::filter(falling, [&](std::size_t below) { return exceeds(above, below); }));
    if (!lower.empty()) {
      return {{above}, lower};
    }
  }
  return {};
}

std::string name_layers(const std::vector<Cell>& layers) {
  constexpr std::size_t most_listed = 6;
  constexpr std::ptrdiff_t shortest_run = 5;
  const auto is_gap = [](const Cell& a, const Cell& b) {
    return !to_number(a) || to_number(b) != *to_number(a) + 1;
  };
  std::vector<std::string> words;
  for (auto first = layers.begin(); first != layers.end();) {
    const auto gap = std::adjacent_find(first, layers.end(), is_gap);
    const auto end = gap == layers.end() ? gap : gap + 1;
    if (end - first >= shortest_run) {
      words.push_back(to_text(*first) + " to " + to_text(*(end - 1)));
    } else {
      std::transform(first, end, std::back_inserter(words),
                     [](const Cell& each) { return to_text(each); });
    }
    first = end;
  }
  if (words.size() > most_listed) {
    return fmt::format("{} layers ({} and others)", layers.size(), words.front());
  }
  return plural(layers.size(), "layer") + " " + listed(words);
}

} // namespace strata
