// Detects a table's separator, header and first row from a sample of its first lines.
#pragma once

#include "sdk/io/fields.hpp"
#include "sdk/io/lines.hpp"

#include <strata/io/csv.hpp>

namespace strata::csv {

/// The structure of a table, as detected from its sample lines.
struct Layout {
  char separator = ',';
  std::size_t column_count = 0;
  Fields header; ///< Empty if there is none. R's column of row names gets the name "".
  std::size_t first_row_index = 0;    ///< The index of the sample line at which the rows start.
  Fields comments;                    ///< The comments above the table, without their prefixes.
  std::optional<Line> ambiguous_line; ///< The line of `header`, if it could also be a row.
  bool has_title = false;
  Fields units;                    ///< From a line between the header and the first row.
  std::vector<Fields> sample_rows; ///< The rows among the sample lines.
};

/// Reads and returns the sample lines for `detect_layout`. It stops at the end of `reader`, after
/// 100 lines with fields, or once at least 8 lines with fields exceed 64 KiB in total.
std::vector<Line> read_sample_lines(LineReader& reader);

/// Returns the layout of the table at `path`, whose sample lines are `lines`. Throws Error if there
/// is no row, if no header has `required_columns`, or if the layout is ambiguous under `format`.
Layout detect_layout(const std::filesystem::path& path, const std::vector<Line>& lines,
                     const Fields& required_columns, const TableFormat& format);

} // namespace strata::csv
