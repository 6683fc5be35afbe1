#include <strata/core/error.hpp>
#include <strata/core/table.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace strata {
namespace {

std::string csv_field(std::string text) {
  // A spreadsheet runs text that starts like a formula, unless an apostrophe comes first.
  if (text.find_first_of("=+-@\t\r") == 0) {
    text.insert(0, "'");
  }
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) {
    return text;
  }
  std::string quoted = "\"";
  for (const char letter : text) {
    quoted.append(letter == '"' ? 2 : 1, letter);
  }
  return quoted + '"';
}

std::string csv_field(const Cell& cell) {
  const auto* text = std::get_if<std::string>(&cell);
  return text != nullptr ? csv_field(*text) : to_text(cell);
}

template <class Field> void append_line(std::string& csv, const std::vector<Field>& fields) {
  for (std::size_t i = 0; i < fields.size(); ++i) {
    csv += i == 0 ? "" : ",";
    csv += csv_field(fields[i]);
  }
  csv += '\n';
}

} // namespace

std::string to_text(const Cell& cell) {
  return std::visit(
      []<class T>(const T& value) {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return std::string();
        } else {
          return fmt::to_string(value);
        }
      },
      cell);
}

std::string to_short_text(const Cell& cell) {
  const auto* real = std::get_if<double>(&cell);
  if (real == nullptr) {
    return to_text(cell);
  }
  const bool is_whole = std::abs(*real) >= 999 && std::abs(*real) < 1e6;
  return is_whole ? fmt::format("{:.0f}", *real) : fmt::format("{:.3g}", *real);
}

std::size_t characters(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

std::optional<double> to_number(const Cell& cell) {
  if (const auto* integer = std::get_if<std::int64_t>(&cell)) {
    return static_cast<double>(*integer);
  }
  if (const auto* real = std::get_if<double>(&cell)) {
    return *real;
  }
  return std::nullopt;
}

double round_off(double value, double scale) {
  const int decimals = scale > 0 ? 12 - static_cast<int>(std::floor(std::log10(scale))) : 0;
  const std::string text = fmt::format("{:.{}f}", value, std::max(decimals, 0));
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value + 0.0;
}

bool cell_less(const Cell& a, const Cell& b) {
  const auto first = to_number(a);
  const auto second = to_number(b);
  return a.index() != b.index() && first && second ? *first < *second : a < b;
}

std::string to_text(const Labels& labels) {
  std::string text;
  for (const Label& label : labels) {
    if (label.value != Cell{}) {
      text += fmt::format("{}{}={}", text.empty() ? "" : ", ", label.column, to_text(label.value));
    }
  }
  return text;
}

std::vector<std::string> columns_of(const Labels& labels, std::string_view suffix) {
  std::vector<std::string> columns;
  for (const Label& label : labels) {
    columns.push_back(label.column + std::string(suffix));
  }
  return columns;
}

std::vector<Cell> cells_of(const Labels& labels) {
  std::vector<Cell> cells;
  for (const Label& label : labels) {
    cells.push_back(label.value);
  }
  return cells;
}

Table::Table(std::string name, const std::vector<std::string>& own_columns,
             std::vector<std::string> labels)
    : name(std::move(name)), columns(std::move(labels)), label_columns(columns.size()) {
  columns.insert(columns.end(), own_columns.begin(), own_columns.end());
}

std::optional<std::size_t> Table::find(std::string_view column) const {
  const auto found = std::find(columns.begin(), columns.end(), column);
  if (found == columns.end()) {
    return std::nullopt;
  }
  return found - columns.begin();
}

std::size_t Table::index(std::string_view column) const {
  if (const auto found = find(column)) {
    return *found;
  }
  throw make_unknown_name_error(fmt::format("The table '{}' has no column '{}'.", name, column),
                                column, columns);
}

void Table::require_fit(const std::vector<Cell>& row) const {
  if (row.size() != columns.size()) {
    throw Error(ErrorCode::shape_mismatch,
                fmt::format("A row of {} cells does not fit the {} columns of the table '{}'.",
                            row.size(), columns.size(), name),
                {{"name", name},
                 {"value", std::to_string(row.size())},
                 {"expected", std::to_string(columns.size())}});
  }
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (!std::isfinite(to_number(row[i]).value_or(0))) {
      throw Error(ErrorCode::not_finite,
                  fmt::format("The column '{}' of the table '{}' would hold {}.", columns[i], name,
                              to_text(row[i])),
                  {{"name", name}, {"column", columns[i]}, {"value", to_text(row[i])}});
    }
  }
}

void Table::add(std::vector<Cell> row) {
  require_fit(row);
  rows.push_back(std::move(row));
}

std::string to_csv(const Table& table) {
  std::string csv;
  append_line(csv, table.columns);
  for (const auto& row : table.rows) {
    append_line(csv, row);
  }
  return csv;
}

} // namespace strata
