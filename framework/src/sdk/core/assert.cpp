#include <strata/core/assert.hpp>

#include <fmt/format.h>

#include <stdexcept>

namespace strata {

void throw_assertion_failure(const char* condition, std::source_location location) {
  throw std::logic_error(fmt::format("Internal error in strata: `{}` is false at {}:{}.", condition,
                                     location.file_name(), location.line()));
}

} // namespace strata
