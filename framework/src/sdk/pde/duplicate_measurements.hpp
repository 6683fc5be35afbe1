#pragma once

#include <strata/core/batch.hpp>

#include <vector>

namespace strata {

/// Concatenates `batches` of one quantity's measurements, and removes duplicate rows, which would
/// otherwise count as independent observations. If no position has two values, and at least 3 rows
/// whose values have over two significant digits are repeated, it retains each row once. Otherwise
/// it divides the rows' occurrence counts by their greatest common divisor, which retains
/// replicates that agree by chance. There must be at least one row.
Batch merge_measurements(const std::vector<Batch>& batches);

} // namespace strata
