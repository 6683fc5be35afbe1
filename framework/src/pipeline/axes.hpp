#pragma once

#include "pipeline/document.hpp"

#include <strata/core/table.hpp>

#include <map>

namespace strata {

inline constexpr std::size_t most_tasks = 1'000'000;

/// For each axis, the index of its value, or `absent`.
using Assignment = std::vector<std::int32_t>;
inline constexpr std::int32_t absent = -1;

struct Axis {
  std::string name;
  SourceLocation location;
  std::vector<std::string> columns;         ///< "size.width", or only the axis's own name.
  std::vector<std::vector<Setting>> values; ///< Sorted. Each has one entry for each column.
};

struct AxisColumn {
  std::size_t axis, column;
};

/// A pipeline's sweeps.
class Axes {
public:
  Axes(const Node& document, Diagnostics& diagnostics);

  const std::vector<Axis>& all() const { return axes_; }
  Assignment none() const { return Assignment(axes_.size(), absent); }

  /// Whether an axis that stands for another was left without one.
  bool are_unsettled() const { return are_unsettled_; }
  /// Also of a second name for an axis.
  bool is_used(const std::string& name) const;

  /// All four throw Error, with the nearest name. The first two note that the axis is used.
  std::size_t use_axis(const std::string& name);
  AxisColumn use_column(const std::string& name);
  AxisColumn column(const std::string& name) const;
  /// As `column`, but values that move together go by their first column.
  AxisColumn leading_column(const std::string& name) const;
  /// An inherited axis may go unused.
  void report_unused(Diagnostics& diagnostics) const;

  const Setting& value(AxisColumn column, const Assignment& at) const {
    return axes_[column.axis].values[at[column.axis]][column.column];
  }
  /// Throws Error, with the values that it has, unless the column has this one.
  void require_value(AxisColumn column, const Setting& wanted) const;

  /// Every combination of these axes. Throws Error if there are too many.
  std::vector<Assignment> product(const std::set<std::size_t>& chosen) const;
  Labels labels(const std::vector<std::size_t>& chosen, const Assignment& at) const;

private:
  std::size_t index_of(const std::string& name) const;
  std::string axis_of_stage(const Node& entry, const Node* stages) const;
  void derive(const Node& entry, const Node* stages);

  std::vector<Axis> axes_;
  std::map<std::string, std::string> meanings_; ///< Of the second names for axes.
  bool are_unsettled_ = false;
  std::vector<bool> is_used_;
};

/// Letters, digits, '_' and '-', starting with a letter or '_'.
bool is_plain_name(std::string_view text);
/// A list or a table becomes its TOML text.
Cell to_cell(const Setting& setting);
/// 1 is the same as 1.0.
bool same_value(const Setting& a, const Setting& b);
/// Throws Error if there are more tasks than a pipeline may have.
void require_few_tasks(double count);

} // namespace strata
