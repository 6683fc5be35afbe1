#include "sdk/io/row_numbers.hpp"
#include "sdk/io/unicode.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <vector>

namespace strata::csv {
namespace {

/// Fewer integers than this often increase by chance.
constexpr std::size_t min_conclusive_row_count = 10;

/// Returns whether `column_name` denotes groups of rows, as "Subject", "trial_no", "patientNumber"
/// and "nr" do.
bool is_group_column_name(const std::string& column_name) {
  constexpr std::array<std::string_view, 27> nouns{
      "subject", "subj",  "sub",   "participant", "patient", "person",    "user",
      "animal",  "mouse", "rat",   "specimen",    "sample",  "case",      "record",
      "row",     "item",  "trial", "session",     "run",     "replicate", "batch",
      "fold",    "seed",  "group", "stimulus",    "image",   ""};
  constexpr std::array<std::string_view, 9> suffixes{"",       "id",  "no",    "nr",  "num",
                                                     "number", "idx", "index", "code"};
  std::string name = fold_case(column_name);
  std::erase_if(name, [](char character) { return std::string_view(" _.-#").contains(character); });
  return !name.empty() && std::ranges::any_of(nouns, [&](std::string_view noun) {
    return name.starts_with(noun) && std::ranges::contains(suffixes, name.substr(noun.size()));
  });
}

} // namespace

bool has_group_ids(const std::string& name, std::span<const double> values, std::size_t column,
                   std::size_t column_count) {
  const bool is_named = is_group_column_name(name);
  std::set<double> run_values;
  for (std::size_t index = column; index < values.size(); index += column_count) {
    const double value = values[index];
    const bool starts_run = index == column || value != values[index - column_count];
    if (value != std::floor(value) ||
        (!is_named && starts_run && !run_values.insert(value).second)) {
      return false;
    }
  }
  // Distinct integers are runs of one row each, and may well be measurements.
  return is_named || (run_values.size() >= min_conclusive_row_count &&
                      2 * run_values.size() <= values.size() / column_count);
}

bool has_row_numbers(std::span<const double> values, std::size_t column, std::size_t column_count) {
  const std::size_t row_count = values.size() / column_count;
  if (row_count < min_conclusive_row_count) {
    return false;
  }
  std::vector<bool> is_seen(2 *
                            row_count); // For the integers within `row_count` of the first value.
  bool is_increasing = true;
  bool is_dense = true;
  for (std::size_t row = 0; row < row_count; ++row) {
    const double value = values[row * column_count + column];
    is_increasing =
        is_increasing && (row == 0 || value > values[(row - 1) * column_count + column]);
    const double offset = value - values[column] + static_cast<double>(row_count);
    is_dense = is_dense && offset >= 0 && offset < static_cast<double>(is_seen.size()) &&
               !is_seen[static_cast<std::size_t>(offset)];
    if (value != std::floor(value) || (!is_increasing && !is_dense)) {
      return false;
    }
    if (is_dense) {
      is_seen[static_cast<std::size_t>(offset)] = true;
    }
  }
  return true;
}

bool has_nested_indices(std::span<const double> values, std::size_t column,
                        std::size_t column_count) {
  const std::size_t row_count = values.size() / column_count;
  if (row_count < min_conclusive_row_count || column + 1 >= column_count) {
    return false;
  }
  std::size_t restart_count = 0;
  for (std::size_t row = 1; row < row_count; ++row) {
    const auto previous = values.subspan((row - 1) * column_count + column);
    const auto current = values.subspan(row * column_count + column);
    const bool is_restart = current[0] != previous[0];
    const double expected = is_restart ? values[column + 1] : previous[1] + 1;
    if (current[1] != expected || current[0] != std::floor(current[0])) {
      return false;
    }
    restart_count += is_restart ? 1 : 0;
  }
  return restart_count > 0 && restart_count < row_count / 2 + 1;
}

} // namespace strata::csv
