#include "sdk/io/annotations.hpp"
#include "sdk/io/numbers.hpp"
#include "sdk/io/unicode.hpp"

#include <strata/io/csv.hpp>

#include <algorithm>
#include <array>

namespace strata::csv {
namespace {

/// Returns whether a digit precedes any letter in `text`, as in "-0.5", "<0.1", "(1.5)", "4 s" and
/// "12:30".
bool starts_with_number(std::string_view text) {
  if (text.starts_with(unicode_minus)) {
    text.remove_prefix(unicode_minus.size());
  }
  const auto* first = std::ranges::find_if(
      text, [](char character) { return is_digit(character) || is_letter(character); });
  return first != text.end() && is_digit(*first);
}

/// Returns the number of runs of letters and digits in `text` that start with a letter.
std::size_t count_words(std::string_view text) {
  std::size_t word_count = 0;
  bool is_in_token = false;
  for (const char character : text) {
    word_count += !is_in_token && is_letter(character) ? 1 : 0;
    is_in_token = is_letter(character) || is_digit(character);
  }
  return word_count;
}

/// Returns whether `field` is what a program or an instrument writes when it has no number.
bool is_failure_marker(const std::string& field) {
  constexpr std::array<std::string_view, 6> failure_markers{"?",      "err",     "error",
                                                            "failed", "missing", "overflow"};
  return is_missing(field) || is_spreadsheet_error(field) ||
         std::ranges::contains(failure_markers, fold_case(field));
}

/// Returns whether `field` could be a unit. A unit has digits only in exponents and factors, as
/// "m/s2", "1/s" and "10^3 kg" do.
bool is_unit(const std::string& field) {
  const std::string text = fold_case(field);
  const std::string_view unit = strip_brackets(text);
  if (unit.starts_with("1/") || unit.starts_with("10^")) {
    return std::ranges::any_of(unit, is_letter);
  }
  if (unit == "1") {
    return unit != text;
  }
  const auto starts_number = [](char previous, char next) {
    return is_digit(next) && std::string_view(" .,=").contains(previous);
  };
  return !starts_with_number(unit) && !is_number(field) && !is_failure_marker(field) &&
         std::ranges::adjacent_find(unit, starts_number) == unit.end();
}

bool occurs_in_column(const std::string& field, std::size_t column, std::span<const Fields> rows) {
  return std::ranges::any_of(
      rows, [&](const Fields& row) { return column < row.size() && row[column] == field; });
}

/// Returns whether a space follows every `separator` in `line`, as it follows a comma in a
/// sentence.
bool has_space_after_separators(std::string_view line, char separator) {
  const auto is_unpadded = [=](char previous, char next) {
    return previous == separator && next != ' ' && next != separator;
  };
  return (separator == ',' || separator == ';') &&
         std::ranges::adjacent_find(line, is_unpadded) == line.end();
}

} // namespace

std::vector<bool> find_numeric_columns(std::span<const Fields> rows) {
  std::vector<int> votes;
  for (const Fields& row : rows) {
    votes.resize(std::max(votes.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string& field = row[column];
      if (!is_missing(field)) {
        votes[column] += starts_with_number(field) || parse_double(field) ? 1 : -1;
      }
    }
  }
  std::vector<bool> is_numeric(votes.size());
  for (std::size_t column = 0; column < votes.size(); ++column) {
    is_numeric[column] = votes[column] > 0;
  }
  return is_numeric;
}

bool is_units_row(std::string_view line, char separator, std::span<const Fields> rows) {
  Fields fields;
  const std::size_t field_count = split_fields(line, separator, fields);
  const auto is_empty_or_unit = [](const std::string& field) {
    return is_missing(field) || is_unit(field);
  };
  if (!std::ranges::all_of(fields, is_empty_or_unit)) {
    return false;
  }
  const std::vector<bool> is_numeric = find_numeric_columns(rows);
  fields.resize(std::max(fields.size(), is_numeric.size()));
  std::size_t unit_count = 0;
  bool has_possible_name = false;
  for (std::size_t column = 0; column < fields.size(); ++column) {
    const std::string& field = fields[column];
    const bool is_numeric_column = column < is_numeric.size() && is_numeric[column];
    if (is_numeric_column && (column >= field_count || (!field.empty() && is_missing(field)))) {
      return false;
    }
    if (is_missing(field)) {
      continue;
    }
    if (occurs_in_column(field, column, rows)) {
      return false;
    }
    unit_count += is_numeric_column ? 1 : 0;
    has_possible_name = has_possible_name || (!is_numeric_column && field != "-");
  }
  // "ada,unknown" over "bo,1" is a row, and a lone "-" is a missing value.
  return unit_count >= (has_possible_name || fields == Fields{"-"} ? 2 : 1);
}

bool is_horizontal_rule(std::string_view text) {
  constexpr std::size_t min_length = 3;
  return text.size() >= min_length && std::string_view("-=_*~`").contains(text[0]) &&
         text.find_first_not_of(text[0]) == std::string_view::npos;
}

bool is_prose(std::string_view text) {
  const std::string first_token(text.substr(0, text.find_first_of(" \t,;")));
  const bool is_heading = first_token.ends_with(':') && count_words(first_token) > 0;
  return !starts_with_number(text) && !is_number(first_token) &&
         (first_token.empty() || !is_failure_marker(first_token)) &&
         (is_heading || (text.contains(' ') && count_words(text) > 1));
}

NoteDetector::NoteDetector(std::span<const Fields> rows, std::string_view first_row_text,
                           char separator, std::size_t column_count)
    : is_numeric_(find_numeric_columns(rows)), separator_(separator),
      has_padded_separators_(has_space_after_separators(first_row_text, separator)) {
  is_numeric_.resize(column_count);
  has_numeric_column_ = std::ranges::contains(is_numeric_, true);
  for (const Fields& row : rows) {
    // Notes may be among `rows`. They have no number, or another number of fields.
    const bool is_full = row.size() == column_count;
    const bool has_number = std::ranges::any_of(row, is_number);
    if (has_numeric_column_ ? !has_number || (separator == ' ' && !is_full) : !is_full) {
      continue;
    }
    std::size_t word_count = 0;
    for (const std::string& field : row) {
      word_count += count_words(field);
    }
    max_row_word_count_ = std::max(max_row_word_count_, word_count);
  }
}

// A note is one cell, a sentence with commas, or a heading such as "Operator:" and its text. If the
// separator is a space, its words are fields, so it must have neither a row's length nor its
// numbers.
bool NoteDetector::has_row_structure(std::string_view line, const Fields& fields) const {
  const auto number_count = std::ranges::count_if(fields, is_number);
  const auto numeric_column_count = std::ranges::count(is_numeric_, true);
  if (separator_ == ' ') {
    for (std::size_t column = 0; column < std::min(fields.size(), is_numeric_.size()); ++column) {
      if (is_numeric_[column] && is_number(fields[column])) {
        return true;
      }
    }
    return fields.size() == is_numeric_.size() ||
           (number_count > 0 && number_count >= numeric_column_count);
  }
  if (!has_numeric_column_) {
    return line.contains(separator_); // "Ada Lee," is a vertex without edges.
  }
  const bool is_sentence = !has_padded_separators_ && has_space_after_separators(line, separator_);
  return number_count > 0 || (fields.size() > 1 && !is_sentence && !fields[0].ends_with(':'));
}

bool NoteDetector::is_note(std::string_view line, const Fields& fields,
                           bool follows_empty_line) const {
  const std::string& first = fields[0];
  if (first.empty() || is_digit(first[0]) || (first[0] == '-' && is_digit(first[1]))) {
    return false; // The fast path, for rows of numbers.
  }
  if (is_numeric_.size() <= 1 && !(has_numeric_column_ && follows_empty_line)) {
    return false;
  }
  if (fields.size() == 1 && is_horizontal_rule(first)) {
    return true;
  }
  // Where rows start with a name, a row that is truncated after the name is also text.
  if (!is_numeric_[0] && !(follows_empty_line && count_words(line) > max_row_word_count_ + 1)) {
    return false;
  }
  return is_prose(separator_ == ' ' ? line : std::string_view(first)) &&
         !has_row_structure(line, fields);
}

} // namespace strata::csv
