#include "runner/stage_tables.hpp"

#include <strata/findings/plotting.hpp>

#include <algorithm>

namespace strata {
namespace {

constexpr std::size_t rows_at_a_time = 4096;

/// Holds parts of tables, for `merge_tables`.
struct Excerpt : Value {
  Kind kind() const override { return Kind::findings; }

  void add(const Table& table, std::size_t first_row, std::size_t rows) {
    Table& part = content.tables.emplace_back();
    part.name = table.name;
    part.columns = table.columns;
    part.label_columns = table.label_columns;
    part.display_names = table.display_names;
    const auto chosen = std::span(table.rows).subspan(first_row, rows);
    part.rows.assign(chosen.begin(), chosen.end());
  }
};

Input<Value> excerpt(const Table& table, std::size_t first_row, std::size_t rows) {
  auto value = std::make_shared<Excerpt>();
  value->add(table, first_row, rows);
  return value;
}

const Table* find_table(const std::vector<Table>& tables, const std::string& name) {
  const auto found = std::ranges::find(tables, name, &Table::name);
  return found == tables.end() ? nullptr : &*found;
}

} // namespace

StageTables::StageTables(std::vector<Labelled<Value>> items) : items_(std::move(items)) {
  // Most tasks have the columns of the one before, and add nothing to the headers.
  const auto has_same_columns = [](const Labelled<Value>& a, const Labelled<Value>& b) {
    const auto is_alike = [](const Table& one, const Table& other) {
      return one.name == other.name && one.columns == other.columns;
    };
    return std::ranges::equal(a.labels, b.labels, {}, &Label::column, &Label::column) &&
           std::ranges::equal(a.value->content.tables, b.value->content.tables, is_alike);
  };
  std::vector<Labelled<Value>> outlines;
  for (const Labelled<Value>& item : items_) {
    if (!outlines.empty() && has_same_columns(outlines.back(), item)) {
      continue;
    }
    auto outline = std::make_shared<Excerpt>();
    for (const Table& table : item.value->content.tables) {
      outline->add(table, 0, 0);
    }
    outlines.push_back({item.labels, std::move(outline)});
  }
  headers_ = merge_all_tables(outlines);
}

std::size_t StageTables::rows(const std::string& name) const {
  std::size_t count = 0;
  for (const Labelled<Value>& item : items_) {
    if (const Table* table = find_table(item.value->content.tables, name)) {
      count += table->rows.size();
    }
  }
  return count;
}

Table StageTables::merged(const std::string& name) const {
  return merge_tables(items_, name);
}

void StageTables::write_csv(const std::string& name, const Append& append) const {
  const Table& header = *find_table(headers_, name);
  const std::string first_line = to_csv(header);
  append(first_line);

  // The header leads each batch, so that all have its columns in its order.
  std::vector<Labelled<Value>> batch{{{}, excerpt(header, 0, 0)}};
  std::size_t batch_rows = 0;
  const auto flush = [&] {
    const std::string text = to_csv(merge_tables(batch, name));
    append(std::string_view(text).substr(first_line.size()));
    batch.resize(1);
    batch_rows = 0;
  };
  for (const Labelled<Value>& item : items_) {
    const Table* table = find_table(item.value->content.tables, name);
    if (table == nullptr) {
      continue;
    }
    const std::size_t size = table->rows.size();
    for (std::size_t first = 0; first < size; first += rows_at_a_time) {
      const std::size_t count = std::min(rows_at_a_time, size - first);
      batch.push_back({item.labels, count == size ? item.value : excerpt(*table, first, count)});
      batch_rows += count;
      if (batch_rows >= rows_at_a_time) {
        flush();
      }
    }
  }
  flush();
}

} // namespace strata
