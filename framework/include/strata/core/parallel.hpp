#pragma once

#include <cstddef>
#include <functional>

namespace strata {

/// Calls `body(0)` to `body(chunks - 1)`, on the caller and on whichever cores are idle, and
/// rethrows the first exception. So that results do not depend on the number of cores, let the
/// chunks depend on sizes alone, and add up their results in order afterwards.
void parallel_for(std::size_t chunks, const std::function<void(std::size_t)>& body);

} // namespace strata
