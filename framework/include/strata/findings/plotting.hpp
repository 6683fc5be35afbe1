#pragma once

#include <strata/core/value.hpp>

#include <span>

namespace strata {

/// Names for readers, such as "width=20, seed=1". An axis of values that move together keeps only
/// the leading columns that tell its values apart.
std::vector<std::string> brief_names(const std::vector<Labels>& all);
template <class Item> std::vector<std::string> brief_names(const std::vector<Item>& items) {
  std::vector<Labels> all;
  all.reserve(items.size());
  for (const Item& item : items) {
    all.push_back(item.labels);
  }
  return brief_names(all);
}

/// The rows of each item's table `name`, after the item's labels. A column that only some of them
/// have is empty for the rest.
Table merge_tables(const std::vector<Labelled<Value>>& items, const std::string& name);
/// The same for each name of a table that any item has.
std::vector<Table> merge_all_tables(const std::vector<Labelled<Value>>& items);

/// Returns the display name of `column` in `table`, or `column` itself if it has none.
std::string get_display_name(const Table& table, const std::string& column);

/// Lays cells out along an axis: numbers at their values, names at 1, 2, .. in the order given.
class Places {
public:
  explicit Places(std::span<const Cell> cells);

  bool are_numbers() const { return are_numbers_; }
  double operator()(const Cell& cell) const;
  /// Names, and numbers while they are few, each get a tick.
  FigureAxis axis(std::string label) const;

private:
  std::vector<Cell> cells_;
  bool are_numbers_ = true;
};

/// A number that may be missing, with an interval that may be missing.
struct Reading {
  std::optional<double> value;
  std::optional<Interval> interval;

  /// The cells of the three `interval_columns`.
  void append_to(std::vector<Cell>& row) const;
};

/// `NAME`, `NAME_low` and `NAME_high` for each name.
std::vector<std::string> interval_columns(const std::vector<std::string>& names);
/// A column's number in one row, with the interval that its `_low` and `_high` columns give.
Reading read(const Table& table, const std::vector<Cell>& row, const std::string& column);
/// Adds a point to a series, unless the value is missing.
void add_point(Series& series, double x, const Reading& y);

} // namespace strata
