#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace strata {

/// One entry of a table. The first alternative is an empty cell.
using Cell = std::variant<std::monostate, bool, std::int64_t, double, std::string>;

/// Text that reads back as the same value.
std::string to_text(const Cell& cell);
/// Text for people: numbers have three significant digits.
std::string to_short_text(const Cell& cell);
/// The number of characters in UTF-8 text.
std::size_t characters(std::string_view text);
/// The cell's value if it is an integer or a real number.
std::optional<double> to_number(const Cell& cell);
/// Takes off the rounding error of sums of decimals of about this size: 0.1 · 3 becomes 0.3.
double round_off(double value, double scale);
/// The order of rows: empty cells, booleans, numbers by value, then text.
bool cell_less(const Cell& a, const Cell& b);

/// One axis value. An axis of values that move together has one label for each of its columns.
struct Label {
  std::string axis;   ///< "size"
  std::string column; ///< "size.width"; the axis's own name for a plain axis.
  Cell value;

  bool operator==(const Label&) const = default;
};
using Labels = std::vector<Label>;

/// "x=0.6, seed=1". Empty cells are left out.
std::string to_text(const Labels& labels);
/// The labels' column names, each followed by `suffix`.
std::vector<std::string> columns_of(const Labels& labels, std::string_view suffix = "");
std::vector<Cell> cells_of(const Labels& labels);

/// Tidy rows. The runner puts the stage's own axes in front when it writes the table.
struct Table {
  std::string name; ///< The file's name, less ".csv".
  std::vector<std::string> columns;
  std::size_t label_columns = 0; ///< How many of the first columns stand for gathered axes.
  std::vector<std::vector<Cell>> rows;
  /// By column name: what reports call the column, if not the words of its name. {"r2", "R²"}
  std::map<std::string, std::string> display_names;

  Table() = default;
  Table(std::string name, const std::vector<std::string>& own_columns,
        std::vector<std::string> labels = {});

  std::optional<std::size_t> find(std::string_view column) const;
  /// Throws, with the nearest name, if there is no such column.
  std::size_t index(std::string_view column) const;
  /// Throws if the row's length is wrong or a number in it is not finite.
  void require_fit(const std::vector<Cell>& row) const;
  /// Checks the row first.
  void add(std::vector<Cell> row);
};

/// RFC 4180 text with a header. Text that a spreadsheet would run as a formula is kept as text.
std::string to_csv(const Table& table);

} // namespace strata
