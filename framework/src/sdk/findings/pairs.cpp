#include <strata/core/error.hpp>
#include <strata/findings/pairs.hpp>
#include <strata/findings/statistics.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace strata {
namespace {

constexpr const char* table_name = "pairs";
constexpr const char* untrained_name = "untrained";

/// Indices in `content.checkpoints`.
constexpr std::size_t resampled_values_index = 0;
constexpr std::size_t distinct_input_count_index = 1;

std::map<std::vector<Cell>, std::size_t> places_of(const std::vector<Labels>& side) {
  std::map<std::vector<Cell>, std::size_t> places;
  for (std::size_t i = 0; i < side.size(); ++i) {
    places.emplace(cells_of(side[i]), i);
  }
  return places;
}

Cell cell_of(const std::optional<double>& number) {
  return number ? Cell(*number) : Cell();
}

std::optional<double> number_at(const std::vector<Cell>& row, std::optional<std::size_t> column) {
  return column ? to_number(row[*column]) : std::nullopt;
}

} // namespace

Cell depth_of(const std::map<Cell, std::int64_t>& depths, const Cell& layer) {
  const auto found = depths.find(layer);
  return found == depths.end() ? Cell() : Cell(found->second);
}

std::string to_short_text(const Interval& interval) {
  return "[" + to_short_text(interval.low) + ", " + to_short_text(interval.high) + "]";
}

// A statistic of m out of n inputs varies about the whole's by σ²(1/m − 1/n), and the whole's about
// its mean by σ²/n. Only the halves' spread is used: their mean has the bias of their size.
Interval interval_from_halves(double value, std::span<const double> halves, std::size_t inputs,
                              Interval possible) {
  const auto count = static_cast<double>(halves.size());
  const double mean = std::reduce(halves.begin(), halves.end()) / count;
  double squares = 0;
  for (const double half : halves) {
    squares += (half - mean) * (half - mean);
  }
  const auto all = static_cast<double>(inputs);
  const double kept = std::floor(all / 2);
  const double degrees = 1 / (1 / (all - 1) + 1 / (count - 1));
  const double reach = reach_at(degrees) * std::sqrt(squares / (count - 1) * kept / (all - kept));
  return {std::max(value - reach, std::min(possible.low, value)),
          std::min(value + reach, std::max(possible.high, value))};
}

Interval difference_interval(const Pairs::Entry& first, const Pairs::Entry& second,
                             std::size_t inputs) {
  std::vector<double> differences(first.resampled.size());
  std::ranges::transform(first.resampled, second.resampled, differences.begin(), std::minus());
  return interval_from_halves(first.value - second.value, differences, inputs,
                              {-HUGE_VAL, HUGE_VAL});
}

void Pairs::add_table(bool with_sum) {
  std::vector<std::string> labels = columns_of(side_a.front(), "_a");
  std::ranges::move(columns_of(side_b.front(), "_b"), std::back_inserter(labels));
  std::vector<std::string> columns{"layer_a", "layer_b", "value"};
  for (const auto& [name, applies] :
       {std::pair("sum", with_sum), std::pair("value_low", resamples > 0),
        std::pair("value_high", resamples > 0), std::pair("p", permutations > 0),
        std::pair("chance", has_chance), std::pair("depth_a", !depths_a.empty()),
        std::pair("depth_b", !depths_b.empty()), std::pair("method", true)}) {
    if (applies) {
      columns.emplace_back(name);
    }
  }
  content.tables.emplace_back(table_name, columns, labels);
}

bool Pairs::has_sum() const {
  return table(table_name).find("sum").has_value();
}

// The resampled values would swamp a table. They are kept as a list of numbers, row after row.
void Pairs::add(const Entry& entry) {
  Table& pairs = table(table_name);
  std::vector<Cell> row;
  row.reserve(pairs.columns.size());
  for (const Labels* labels : {&side_a.at(entry.a), &side_b.at(entry.b)}) {
    std::ranges::transform(*labels, std::back_inserter(row), &Label::value);
  }
  row.insert(row.end(),
             {entry.layer_a, entry.layer_b, std::isnan(entry.value) ? Cell() : Cell(entry.value)});
  if (has_sum()) {
    row.push_back(cell_of(entry.sum));
  }
  if (resamples > 0) {
    row.insert(row.end(), {entry.interval ? Cell(entry.interval->low) : Cell(),
                           entry.interval ? Cell(entry.interval->high) : Cell()});
    if (content.checkpoints.empty()) {
      content.checkpoints.emplace_back(std::vector<double>());
    }
    std::get<std::vector<double>>(content.checkpoints[resampled_values_index])
        .append_range(entry.resampled);
  }
  if (permutations > 0) {
    row.push_back(cell_of(entry.p));
  }
  if (has_chance) {
    row.push_back(cell_of(entry.chance));
  }
  if (!depths_a.empty()) {
    row.push_back(depth_of(depths_a, entry.layer_a));
  }
  if (!depths_b.empty()) {
    row.push_back(depth_of(depths_b, entry.layer_b));
  }
  row.emplace_back(method);
  pairs.add(std::move(row));
}

void Pairs::for_each(const std::function<void(const Entry&)>& visit) const {
  const auto places_a = places_of(side_a);
  const auto places_b = places_of(side_b);
  const Table& pairs = table(table_name);
  const auto sum = pairs.find("sum");
  const auto low = pairs.find("value_low");
  const auto p = pairs.find("p");
  const auto chance = pairs.find("chance");
  std::span<const double> resampled;
  if (!content.checkpoints.empty()) {
    resampled = std::get<std::vector<double>>(content.checkpoints[resampled_values_index]);
  }
  for (const auto& row : pairs.rows) {
    const auto labels_b = row.begin() + std::ssize(side_a.front());
    const auto own = labels_b + std::ssize(side_b.front());
    Entry entry{.a = places_a.at({row.begin(), labels_b}),
                .b = places_b.at({labels_b, own}),
                .layer_a = own[0],
                .layer_b = own[1],
                .value = to_number(own[2]).value_or(NAN),
                .sum = number_at(row, sum),
                .p = number_at(row, p),
                .chance = number_at(row, chance),
                .resampled = resampled.first(std::min(resamples, resampled.size()))};
    resampled = resampled.subspan(entry.resampled.size());
    if (std::isnan(entry.value)) {
      continue;
    }
    if (low) {
      entry.interval = {to_number(row[*low]).value(), to_number(row[*low + 1]).value()};
    }
    visit(entry);
  }
}

void Pairs::require_all_values() const {
  const Table& pairs = table(table_name);
  const std::size_t value_column = pairs.index("value");
  for (const auto& row : pairs.rows) {
    if (!to_number(row[value_column])) {
      const std::string a = to_text(row[pairs.index("layer_a")]);
      const std::string b = to_text(row[pairs.index("layer_b")]);
      throw Error("Layer " + a + (a == b ? "" : " or " + b) +
                  " is constant in at least one network, and this analysis needs a value for "
                  "every pair. Leave the layer out of `layers`.");
    }
  }
}

std::size_t Pairs::get_distinct_input_count() const {
  if (content.checkpoints.size() <= distinct_input_count_index) {
    return inputs;
  }
  return static_cast<std::size_t>(
      std::get<std::vector<double>>(content.checkpoints[distinct_input_count_index]).at(0));
}

void Pairs::set_distinct_input_count(std::size_t count) {
  if (resamples > 0) {
    content.checkpoints.resize(distinct_input_count_index + 1, std::vector<double>());
    content.checkpoints[distinct_input_count_index] = std::vector{static_cast<double>(count)};
  }
}

void Pairs::add_untrained_table() {
  std::vector<std::string> columns{"layer", "value"};
  if (has_sum()) {
    columns.emplace_back("sum");
  }
  if (!depths_a.empty()) {
    columns.emplace_back("depth");
  }
  columns.emplace_back("method");
  content.tables.emplace_back(untrained_name, columns, columns_of(side_a.front()));
}

bool Pairs::has_untrained() const {
  return std::ranges::contains(content.tables, untrained_name, &Table::name);
}

void Pairs::add_untrained(const Entry& entry) {
  std::vector<Cell> row = cells_of(side_a.at(entry.a));
  row.insert(row.end(), {entry.layer_a, entry.value});
  if (has_sum()) {
    row.push_back(cell_of(entry.sum));
  }
  if (!depths_a.empty()) {
    row.push_back(depth_of(depths_a, entry.layer_a));
  }
  row.emplace_back(method);
  table(untrained_name).add(std::move(row));
}

void Pairs::for_each_untrained(const std::function<void(const Entry&)>& visit) const {
  if (!has_untrained()) {
    return;
  }
  const auto places = places_of(side_a);
  for (const auto& row : table(untrained_name).rows) {
    const auto own = row.begin() + std::ssize(side_a.front());
    const std::size_t network = places.at({row.begin(), own});
    visit({.a = network,
           .b = network,
           .layer_a = own[0],
           .layer_b = own[0],
           .value = to_number(own[1]).value(),
           .sum = has_sum() ? to_number(own[2]) : std::nullopt});
  }
}

} // namespace strata
