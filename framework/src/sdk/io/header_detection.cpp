#include "sdk/io/header_detection.hpp"
#include "sdk/io/numbers.hpp"

#include <strata/io/csv.hpp>

#include <algorithm>

namespace strata::csv {
namespace {

/// Fewer numbers than this are often consecutive by chance.
constexpr std::size_t min_conclusive_count = 3;

/// How the first line's fields compare with the columns under them.
struct LineStatistics {
  Fields numbers; ///< The line's numeric fields.
  bool has_text_over_numbers = false;
  bool has_number_over_text = false;
  bool has_number_over_decimals = false;
  bool has_recurring_text = false;
};

/// Compares `line[column]` with that column of `rows`, and records the result in `statistics`.
void add_column_statistics(const Fields& line, std::size_t column, std::span<const Fields> rows,
                           LineStatistics& statistics) {
  std::size_t number_count = 0;
  std::size_t text_count = 0;
  bool has_decimals = false;
  bool is_recurring = false;
  for (const Fields& row : rows) {
    if (column >= row.size() || is_missing(row[column]) || row == line) {
      continue;
    }
    if (is_number(row[column])) {
      ++number_count;
      has_decimals = has_decimals || row[column].find_first_of(".,eE") != std::string::npos;
    } else {
      ++text_count;
      is_recurring = is_recurring || row[column] == line[column];
    }
  }
  if (is_number(line[column])) {
    statistics.numbers.push_back(line[column]);
    statistics.has_number_over_text |= number_count == 0 && text_count > 0;
    statistics.has_number_over_decimals |= has_decimals;
  } else {
    statistics.has_text_over_numbers |= number_count > text_count;
    statistics.has_recurring_text |= is_recurring;
  }
}

/// Returns whether `numbers` are the integers `start`, `start` + 1, and so on.
bool is_consecutive_from(std::size_t start, const Fields& numbers) {
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if (numbers[i] != std::to_string(start + i)) {
      return false;
    }
  }
  return true;
}

/// Classifies a `line` whose numbers are 0, 1, 2 and so on, as pandas names an array's columns.
FirstLineKind classify_consecutive_line(const Fields& line, const LineStatistics& statistics,
                                        bool may_be_pandas) {
  const std::size_t count = statistics.numbers.size();
  if (count == 1 && line.size() > 1) {
    return FirstLineKind::row;
  }
  if (statistics.has_number_over_text) {
    return FirstLineKind::header;
  }
  if (count >= min_conclusive_count) {
    return statistics.has_number_over_decimals ? FirstLineKind::header : FirstLineKind::ambiguous;
  }
  // One column of integers holds labels, and the caller checks their count against its data.
  const bool is_label_column = count == 1 && !statistics.has_number_over_decimals;
  return may_be_pandas && !is_label_column ? FirstLineKind::ambiguous : FirstLineKind::row;
}

} // namespace

bool is_first_column_consecutive(std::span<const Fields> rows) {
  Fields column;
  for (const Fields& row : rows) {
    column.push_back(row.empty() ? "" : normalize_name(row[0]));
  }
  return column.size() > 1 && (is_consecutive_from(0, column) || is_consecutive_from(1, column));
}

FirstLineKind classify_first_line(const Fields& line, std::span<const Fields> rows,
                                  bool may_be_pandas) {
  LineStatistics statistics;
  for (std::size_t column = 0; column < line.size(); ++column) {
    if (!is_missing(line[column])) {
      add_column_statistics(line, column, rows, statistics);
    }
  }
  const bool starts_unnamed = line.empty() || line[0].empty();
  if (statistics.has_recurring_text) {
    return FirstLineKind::row;
  }
  if (statistics.numbers.empty()) {
    return statistics.has_text_over_numbers || starts_unnamed ? FirstLineKind::header
                                                              : FirstLineKind::ambiguous;
  }
  const bool is_zero_based = is_consecutive_from(0, statistics.numbers);
  const bool is_one_based = statistics.numbers.size() >= min_conclusive_count &&
                            is_consecutive_from(1, statistics.numbers);
  if (starts_unnamed || statistics.has_text_over_numbers) {
    // Otherwise it could be a row with one invalid field.
    const bool has_index = starts_unnamed && is_first_column_consecutive(rows);
    return is_zero_based || is_one_based || has_index ? FirstLineKind::header
                                                      : FirstLineKind::ambiguous;
  }
  if (is_zero_based) {
    return classify_consecutive_line(line, statistics, may_be_pandas);
  }
  return is_one_based ? FirstLineKind::ambiguous : FirstLineKind::row;
}

} // namespace strata::csv
