#include <strata/findings/plotting.hpp>
#include <strata/reports/document.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace strata {

TextTable for_reading(const Table& table, std::size_t most_rows) {
  const auto is_bound = [&](const std::string& column) {
    const std::string stem = column.substr(0, column.rfind('_'));
    return (column.ends_with("_low") || column.ends_with("_high")) && table.find(stem) &&
           table.find(stem + "_low") && table.find(stem + "_high");
  };
  std::vector<std::string> header = table.columns;
  std::erase_if(header, [&](const std::string& column) {
    const std::size_t index = table.index(column);
    const auto is_blank = [index](const auto& row) { return to_text(row[index]).empty(); };
    return is_bound(column) ||
           (index > 0 && !table.rows.empty() && std::ranges::all_of(table.rows, is_blank));
  });
  TextTable text{{header}};
  for (const auto& row : std::span(table.rows).first(std::min(most_rows, table.rows.size()))) {
    auto& line = text.lines.emplace_back();
    for (const std::string& column : header) {
      const std::size_t index = table.index(column);
      line.push_back(index < table.label_columns ? to_text(row[index]) : to_short_text(row[index]));
      if (const auto interval = read(table, row, column).interval) {
        line.back() +=
            fmt::format(" [{}, {}]", to_short_text(interval->low), to_short_text(interval->high));
      }
    }
  }
  if (table.rows.size() > most_rows) {
    text.note = fmt::format("The first {} of {} rows. {}.csv has them all.", most_rows,
                            table.rows.size(), table.name);
  }
  return text;
}

} // namespace strata
