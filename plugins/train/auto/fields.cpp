#include "fields.hpp"

#include <algorithm>
#include <ranges>

namespace automatic {

using namespace strata;

bool has_fitted_fields(const Equations& equations) {
  return std::ranges::any_of(equations.unknowns, [](const Equations::Unknown& unknown) {
    return unknown.guess && !unknown.is_constant();
  });
}

Table make_fields_table(const Problem& problem) {
  std::vector<std::string> columns{"name"};
  columns.append_range(names_of(problem.coordinates));
  columns.insert(columns.end(), {"value", "value_low", "value_high"});
  return {"fields", columns};
}

Figure make_fields_figure(const Table& fields) {
  Figure figure{"fields", "Fitted fields",
                "Each field with its 95% band, where there is the evidence for one. Any other "
                "coordinates are at the middle of their ranges."};
  const std::size_t value_column = fields.columns.size() - 3;
  const auto is_same_field = [](const auto& a, const auto& b) { return a[0] == b[0]; };
  for (const auto rows : std::views::chunk_by(fields.rows, is_same_field)) {
    // The grid has an odd number of points along each axis, so this row is its centre.
    const std::vector<Cell>& center_row = rows[std::ssize(rows) / 2];
    std::size_t axis_column = 1;
    while (!to_number(center_row[axis_column])) {
      ++axis_column;
    }
    const auto get_other_coordinates = [&](const std::vector<Cell>& row) {
      return std::span(row).first(value_column).subspan(axis_column + 1);
    };
    Series line{"", Series::Style::line};
    for (const std::vector<Cell>& row : rows) {
      if (!std::ranges::equal(get_other_coordinates(row), get_other_coordinates(center_row))) {
        continue;
      }
      line.x.push_back(std::get<double>(row[axis_column]));
      line.y.push_back(std::get<double>(row[value_column]));
      if (to_number(row[value_column + 1])) {
        line.low.push_back(std::get<double>(row[value_column + 1]));
        line.high.push_back(std::get<double>(row[value_column + 2]));
      }
    }
    const std::string name = to_text(center_row[0]);
    figure.panels.push_back({name, {fields.columns[axis_column]}, {name}, {line}});
  }
  return figure;
}

} // namespace automatic
