#pragma once

#include "support/plugin.hpp"
#include <strata/findings/pairs.hpp>
#include <strata/findings/scores.hpp>

namespace strata::test {

inline const Cell& cell(const Table& table, std::size_t row, const std::string& column) {
  return table.rows.at(row).at(table.index(column));
}
inline double number(const Table& table, std::size_t row, const std::string& column) {
  return to_number(cell(table, row, column)).value();
}
inline bool is_empty(const Table& table, std::size_t row, const std::string& column) {
  return std::holds_alternative<std::monostate>(cell(table, row, column));
}

/// Scores of the layers 1, 2, .., each within a tenth either way.
inline std::shared_ptr<LayerScores> scores(const std::string& method, LayerLimits limits,
                                           const std::vector<double>& values) {
  auto made = std::make_shared<LayerScores>();
  made->method = method;
  made->limits = limits;
  made->is_logarithmic = method == "transfer";
  made->add_table("layers", {"specificity"}, {"verdict"});
  for (const double value : values) {
    made->layers.emplace_back(static_cast<std::int64_t>(made->layers.size() + 1));
    const Interval range{0.9 * value, 1.1 * value};
    made->table("layers").add(
        {made->layers.back(), value, range.low, range.high,
         limits.are_given() ? Cell(to_string(classify_layer({value, range}, limits))) : Cell()});
  }
  if (limits.are_given()) {
    made->content.verdicts = {verdict_by_limits(*made, 6)};
  }

  return made;
}

} // namespace strata::test
