#pragma once

#include <strata/core/value.hpp>

namespace strata {

/// ", after Raghu et al. (2017)" if a measure of this name has a paper, which it adds to the
/// value's citations. Otherwise it is empty.
std::string cite(const std::string& method, Value& made);

} // namespace strata
