#include "sdk/io/fields.hpp"
#include "sdk/io/unicode.hpp"

#include <boost/algorithm/string/predicate.hpp>

#include <algorithm>
#include <array>

namespace strata::csv {
namespace {

bool is_blank(char character) {
  return character == ' ' || character == '\t';
}

std::string_view trim_blanks(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) {
    text.remove_prefix(1);
  }
  while (!text.empty() && is_blank(text.back())) {
    text.remove_suffix(1);
  }
  return text;
}

/// Removes the quoted text from the start of `line`, and appends it to `field`. Within it, "" is
/// one quotation mark.
void consume_quoted_text(std::string_view& line, std::string& field) {
  line.remove_prefix(1);
  while (!line.empty()) {
    const std::size_t end = std::min(line.find('"'), line.size());
    field += line.substr(0, end);
    line.remove_prefix(std::min(end + 1, line.size()));
    if (!line.starts_with('"')) {
      return;
    }
    field += '"';
    line.remove_prefix(1);
  }
}

/// Moves the next field from `line` to `field`. The `separator` after it stays in `line`.
void consume_field(std::string_view& line, char separator, std::string& field) {
  while (!line.empty() && is_blank(line[0]) && (separator == ' ' || line[0] != separator)) {
    line.remove_prefix(1);
  }
  field.clear();
  if (line.starts_with('"')) {
    consume_quoted_text(line, field);
    field = std::string(trim_blanks(field));
  }
  const char alternative_separator = separator == ' ' ? '\t' : separator;
  const auto* end = std::ranges::find_if(line, [=](char character) {
    return character == separator || character == alternative_separator;
  });
  const std::string_view unquoted(line.begin(), end);
  field += trim_blanks(unquoted);
  line.remove_prefix(unquoted.size());
}

bool has_open_bracket(const std::string& name) {
  return std::ranges::count(name, '(') + std::ranges::count(name, '[') >
         std::ranges::count(name, ')') + std::ranges::count(name, ']');
}

/// Returns whether `word` belongs to the column name `name` before it, as a unit or a parameter.
/// COMSOL puts the time and the parameters after an @, as in "T (K) @ t=0, k=2".
bool continues_name(const std::string& name, const std::string& word) {
  const bool is_parameter = name.ends_with('@') || (name.contains('@') && word.contains('='));
  return word.find_first_of("([@/") == 0 || name.ends_with('/') || has_open_bracket(name) ||
         is_parameter;
}

/// Returns the index of the bracket that closes the one at the start of `text`, or npos.
std::size_t find_closing_bracket(std::string_view text) {
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    depth += text[i] == '(' || text[i] == '[' ? 1 : 0;
    depth -= text[i] == ')' || text[i] == ']' ? 1 : 0;
    if (depth <= 0) {
      return i > 0 ? i : std::string_view::npos;
    }
  }
  return std::string_view::npos;
}

constexpr std::array<std::string_view, 6> spreadsheet_errors{"#N/A",  "#DIV/0!", "#VALUE!",
                                                             "#NUM!", "#REF!",   "#NAME?"};

} // namespace

std::string_view strip_brackets(std::string_view text) {
  text = trim_blanks(text);
  const bool is_enclosed = !text.empty() && find_closing_bracket(text) == text.size() - 1;
  return is_enclosed ? trim_blanks(text.substr(1, text.size() - 2)) : text;
}

ColumnName parse_column_name(std::string_view name) {
  name = trim_blanks(name.substr(0, name.find(" @")));
  const std::size_t bracket = name.find_first_of("([");
  const std::string_view before_bracket = trim_blanks(name.substr(0, bracket));
  // In "v/(m/s)" the brackets belong to the slash. In "du/dt (m/s)" the slash belongs to the name.
  if (bracket != std::string_view::npos && (name.ends_with(')') || name.ends_with(']')) &&
      !before_bracket.ends_with('/')) {
    const std::string_view suffix = name.substr(bracket);
    const std::size_t closing = std::min(find_closing_bracket(suffix), suffix.size() - 1);
    return {.quantity = before_bracket, .unit = strip_brackets(suffix.substr(0, closing + 1))};
  }
  const std::size_t slash = name.find('/');
  if (slash == std::string_view::npos || slash == 0 || is_digit(name[0])) {
    return {.quantity = name};
  }
  // "t/2" is a fraction, and "k/1/s" and "m/10^3 kg" have units.
  const std::string_view unit = strip_brackets(name.substr(slash + 1));
  if (std::ranges::all_of(unit, [](char character) {
        return is_digit(character) || character == '.' || character == ',';
      })) {
    return {.quantity = name};
  }
  return {.quantity = trim_blanks(name.substr(0, slash)), .unit = unit, .has_slash = true};
}

std::string_view strip_unit(std::string_view name) {
  return parse_column_name(name).quantity;
}

std::size_t split_fields(std::string_view line, char separator, Fields& fields) {
  if (separator == ' ') {
    line = trim_blanks(line);
  }
  // Reusing the previous line's strings avoids allocations.
  std::size_t field_count = 0;
  while (true) {
    if (field_count == fields.size()) {
      fields.emplace_back();
    }
    consume_field(line, separator, fields[field_count++]);
    if (line.empty()) {
      break;
    }
    line.remove_prefix(1);
  }
  fields.resize(field_count);
  while (!fields.empty() && fields.back().empty()) {
    fields.pop_back();
  }
  return field_count;
}

Fields split_fields(std::string_view line, char separator) {
  Fields fields;
  split_fields(line, separator, fields);
  return fields;
}

Fields split_header(std::string_view line, char separator) {
  Fields names;
  for (const std::string& word : split_fields(line, separator)) {
    if (separator == ' ' && !names.empty() && continues_name(names.back(), word)) {
      names.back() += ' ' + word;
    } else {
      names.push_back(word);
    }
  }
  return names;
}

std::vector<std::size_t> find_matching_columns(const Fields& header, const std::string& name) {
  std::array<std::vector<std::size_t>, 6> matches_by_rank;
  for (std::size_t column = 0; column < header.size(); ++column) {
    const ColumnName parsed = parse_column_name(header[column]);
    const std::size_t slash_penalty = parsed.has_slash ? 1 : 0;
    if (header[column] == name) {
      matches_by_rank[0].push_back(column);
    } else if (parsed.quantity == name) {
      matches_by_rank[1 + slash_penalty].push_back(column);
    } else if (boost::iequals(header[column], name, std::locale::classic())) {
      matches_by_rank[3].push_back(column);
    } else if (boost::iequals(parsed.quantity, name, std::locale::classic())) {
      matches_by_rank[4 + slash_penalty].push_back(column);
    }
  }
  for (const auto& columns : matches_by_rank) {
    if (!columns.empty()) {
      return columns;
    }
  }
  return {};
}

bool is_spreadsheet_error(std::string_view field) {
  return field.starts_with('#') && std::ranges::contains(spreadsheet_errors, field);
}

bool is_placeholder(const std::string& field) {
  constexpr std::array<std::string_view, 17> placeholders{
      "?",    "??",   "-",   "--",      "---",     "\u2013",    "\u2014", ".",   "na",
      "n.a.", "none", "nil", "missing", "unknown", "undefined", "inf",    "-inf"};
  return std::ranges::contains(placeholders, fold_case(field));
}

std::optional<std::string_view> parse_comment(std::string_view line) {
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  if (!line.starts_with('#') && !line.starts_with('%')) {
    return std::nullopt;
  }
  // A spreadsheet writes these in place of a value, so they start a row.
  if (std::ranges::any_of(spreadsheet_errors,
                          [&](auto error) { return line.starts_with(error); })) {
    return std::nullopt;
  }
  return line.substr(std::min(line.find_first_not_of(line[0]), line.size()));
}

std::string_view get_excerpt(std::string_view text) {
  constexpr std::size_t max_bytes = 60;
  const auto continues_character = [](unsigned char byte) { return (byte & 0xC0) == 0x80; };
  std::size_t size = std::min(max_bytes, text.size());
  while (size < text.size() && continues_character(text[size])) {
    ++size;
  }
  return text.substr(0, size);
}

} // namespace strata::csv
