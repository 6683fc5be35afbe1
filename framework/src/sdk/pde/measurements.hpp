#pragma once

#include <strata/pde.hpp>

namespace strata {

/// The maximum number of measurements that one file or one simulation may provide.
inline constexpr std::size_t max_measurement_count = 200'000;

/// One measured value of a quantity.
struct Measurement {
  Position position;
  double value = 0;
};

/// Returns a batch with the first `dimension_count` coordinates of `measurements` as its inputs,
/// and their values as its data.
Batch make_measurement_batch(const std::vector<Measurement>& measurements,
                             std::size_t dimension_count);

/// Adds `values`, a result of `merge_measurements`, to `equations` as measurements of `formula`. If
/// `formula` already has a condition of measurements, merges `values` into it, which removes
/// duplicate rows. Otherwise appends a condition, labelled with `name`, or with the unknown's name
/// if `formula` is a plain unknown. Throws Error if `formula` has no unknown, or has a normal
/// derivative.
void add_measurements(const Expr& formula, const std::string& name,
                      std::shared_ptr<const Batch> values, Equations& equations);

} // namespace strata
