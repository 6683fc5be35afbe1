#pragma once

#include <strata/core/random.hpp>

namespace strata {

/// Writes to `values` the coordinate `dimension` of `count` points of the Sobol sequence, from
/// `first_index` on, under a random digital `shift`. The values lie in the open interval (0, 1).
void generate_sobol(const Random& shift, std::size_t dimension, std::uint64_t first_index,
                    std::size_t count, double* values);

} // namespace strata
