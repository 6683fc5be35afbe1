#include <strata/findings/plotting.hpp>

#include <algorithm>
#include <map>
#include <set>

namespace strata {

std::vector<std::string> brief_names(const std::vector<Labels>& all) {
  // A column is needed if it splits the values that its axis's earlier columns leave together.
  std::map<std::string, std::set<std::vector<Cell>>> with, without;
  std::map<std::string, std::set<std::string>> by_short_name;
  const auto short_name = [](const Label& label) {
    return label.column.substr(label.column.find('.') + 1);
  };
  for (const Labels& labels : all) {
    std::map<std::string, std::vector<Cell>> so_far;
    for (const Label& label : labels) {
      std::vector<Cell>& cells = so_far[label.axis];
      if (!cells.empty()) {
        without[label.column].insert(cells);
      }
      cells.push_back(label.value);
      with[label.column].insert(cells);
      by_short_name[short_name(label)].insert(label.column);
    }
  }
  std::vector<std::string> names;
  for (Labels labels : all) {
    std::erase_if(labels, [&](const Label& label) {
      return with[label.column].size() == without[label.column].size();
    });
    for (Label& label : labels) {
      label.column =
          by_short_name[short_name(label)].size() == 1 ? short_name(label) : label.column;
    }
    names.push_back(to_text(labels));
  }
  return names;
}

Table merge_tables(const std::vector<Labelled<Value>>& items, const std::string& name) {
  std::vector<std::pair<const Labels*, const Table*>> parts;
  std::vector<std::string> labels;
  std::vector<std::string> own;
  for (const auto& item : items) {
    const auto& tables = item.value->content.tables;
    const auto table = std::ranges::find(tables, name, &Table::name);
    if (table == tables.end()) {
      continue;
    }
    parts.emplace_back(&item.labels, &*table);
    std::vector<std::string> columns = columns_of(item.labels);
    columns.insert(columns.end(), table->columns.begin(), table->columns.end());
    for (std::size_t i = 0; i < columns.size(); ++i) {
      auto& known = i < item.labels.size() + table->label_columns ? labels : own;
      if (std::ranges::count(labels, columns[i]) + std::ranges::count(own, columns[i]) == 0) {
        known.push_back(columns[i]);
      }
    }
  }
  Table merged(name, own, labels);
  for (const auto& [item_labels, table] : parts) {
    merged.display_names.insert_range(table->display_names);
    std::vector<Cell> start(merged.columns.size());
    for (const Label& label : *item_labels) {
      start[merged.index(label.column)] = label.value;
    }
    for (const auto& row : table->rows) {
      auto& cells = merged.rows.emplace_back(start);
      for (std::size_t i = 0; i < row.size(); ++i) {
        cells[merged.index(table->columns[i])] = row[i];
      }
    }
  }
  return merged;
}

std::vector<Table> merge_all_tables(const std::vector<Labelled<Value>>& items) {
  std::vector<Table> merged;
  for (const auto& item : items) {
    for (const Table& table : item.value->content.tables) {
      if (!std::ranges::contains(merged, table.name, &Table::name)) {
        merged.push_back(merge_tables(items, table.name));
      }
    }
  }
  return merged;
}

std::string get_display_name(const Table& table, const std::string& column) {
  const auto it = table.display_names.find(column);
  return it == table.display_names.end() ? column : it->second;
}

Places::Places(std::span<const Cell> cells) {
  std::set<Cell> seen;
  for (const Cell& cell : cells) {
    if (seen.insert(cell).second) {
      cells_.push_back(cell);
      are_numbers_ = are_numbers_ && to_number(cell);
    }
  }
}

double Places::operator()(const Cell& cell) const {
  return are_numbers_ ? to_number(cell).value()
                      : static_cast<double>(std::ranges::find(cells_, cell) - cells_.begin() + 1);
}

FigureAxis Places::axis(std::string label) const {
  constexpr std::size_t few = 12;
  FigureAxis axis{std::move(label)};
  if (!are_numbers_) {
    axis.range = {0.5, static_cast<double>(cells_.size()) + 0.5};
  }
  if (!are_numbers_ || cells_.size() <= few) {
    for (const Cell& cell : cells_) {
      axis.ticks.push_back({(*this)(cell), to_short_text(cell)});
    }
  }
  return axis;
}

void Reading::append_to(std::vector<Cell>& row) const {
  row.push_back(value ? Cell{*value} : Cell{});
  row.push_back(interval ? Cell{interval->low} : Cell{});
  row.push_back(interval ? Cell{interval->high} : Cell{});
}

std::vector<std::string> interval_columns(const std::vector<std::string>& names) {
  std::vector<std::string> columns;
  for (const std::string& name : names) {
    columns.insert(columns.end(), {name, name + "_low", name + "_high"});
  }
  return columns;
}

Reading read(const Table& table, const std::vector<Cell>& row, const std::string& column) {
  const auto number = [&](const std::string& name) {
    const auto found = table.find(name);
    return found ? to_number(row[*found]) : std::nullopt;
  };
  Reading reading{number(column)};
  const auto low = number(column + "_low");
  const auto high = number(column + "_high");
  if (reading.value && low && high) {
    reading.interval = Interval{*low, *high};
  }
  return reading;
}

void add_point(Series& series, double x, const Reading& y) {
  if (!y.value) {
    return;
  }
  if (y.interval || !series.low.empty()) {
    // Points without an interval, among points that have one, get one of no width.
    if (series.low.empty()) {
      series.low = series.high = series.y;
    }
    const Interval interval = y.interval.value_or(Interval{*y.value, *y.value});
    series.low.push_back(interval.low);
    series.high.push_back(interval.high);
  }
  series.x.push_back(x);
  series.y.push_back(*y.value);
}

} // namespace strata
