// Distinguishes columns of row numbers and ids from data. In each function, `values` is a row-major
// table with `column_count` columns.
#pragma once

#include <span>
#include <string>

namespace strata::csv {

/// Returns whether `column` holds row numbers: at least 10 distinct integers that either increase,
/// as after dropping rows, or lie within the row count of the first value, as after shuffling.
bool has_row_numbers(std::span<const double> values, std::size_t column, std::size_t column_count);

/// Returns whether `column` holds ids of groups of rows, such as subject ids. Its values must be
/// integers. Unless `name` denotes groups, as "Subject" does, there must also be at least 10 ids,
/// each in one run of adjacent rows, with a mean run length of at least 2.
bool has_group_ids(const std::string& name, std::span<const double> values, std::size_t column,
                   std::size_t column_count);

/// Returns whether `column` and the next column form a two-level index, as an image and its tokens
/// do: the second increases by 1, and restarts whenever the first, an integer, changes. There must
/// be at least 10 rows, and from 1 to half as many restarts as rows.
bool has_nested_indices(std::span<const double> values, std::size_t column,
                        std::size_t column_count);

} // namespace strata::csv
