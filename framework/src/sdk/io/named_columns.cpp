// Implements `read_columns`.
#include <strata/core/error.hpp>
#include <strata/io/csv.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace strata {
namespace {

using Names = std::vector<std::string>;
using ColumnIndices = std::vector<std::optional<std::size_t>>;

/// Returns the index of each of `names` in the header of `reader`. Throws Error if two names match
/// one column.
ColumnIndices match_columns_by_name(const CsvReader& reader, const Names& names) {
  ColumnIndices indices;
  for (const std::string& name : names) {
    const auto index = reader.find_column(name);
    if (index && std::ranges::contains(indices, index)) {
      reader.throw_error(
          ErrorCode::ambiguous_format,
          fmt::format("the column '{}' could be either of two names that differ in case. "
                      "Give each of {} a column, in just that case.",
                      reader.header[*index], fmt::join(names, ", ")),
          {{"column", reader.header[*index]}});
    }
    indices.push_back(index);
  }
  return indices;
}

/// Returns the data columns of a `reader` without a header. Throws Error unless there is one for
/// each of `names`.
ColumnIndices match_columns_by_position(const CsvReader& reader, const Names& names) {
  const auto columns = reader.get_data_columns();
  if (columns.size() != names.size()) {
    reader.throw_error(
        ErrorCode::missing_column,
        fmt::format("without a header the columns must be {}, but there are {}. Add a "
                    "header or, if the first column numbers the rows, give `index = true`.",
                    fmt::join(names, ", "), columns.size()),
        {{"value", std::to_string(columns.size())}, {"expected", std::to_string(names.size())}});
  }
  return {columns.begin(), columns.end()};
}

} // namespace

std::vector<std::vector<double>> read_columns(const std::filesystem::path& path,
                                              const Names& required_columns,
                                              const Names& optional_columns,
                                              const TableFormat& format) {
  CsvReader reader(path, required_columns, format);
  Names names = required_columns;
  names.insert(names.end(), optional_columns.begin(), optional_columns.end());
  const ColumnIndices indices = reader.has_header ? match_columns_by_name(reader, names)
                                                  : match_columns_by_position(reader, names);
  std::vector<std::vector<double>> columns(indices.size());
  while (reader.read_row()) {
    for (std::size_t i = 0; i < indices.size(); ++i) {
      if (const auto index = indices[i]) {
        columns[i].push_back(reader.parse_number(*index));
      }
    }
  }
  return columns;
}

} // namespace strata
