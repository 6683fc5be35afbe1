#pragma once

#include <strata/core/schema.hpp>

namespace strata {

/// Lets a parameter of text name either a file or something else, such as an array. If there is
/// such a file, the plugin gets its absolute path, and its bytes count in the id.
inline Parameter& file_or_name(Parameter& parameter) {
  parameter.is_by_name = true;
  return parameter;
}

inline bool is_file_or_name(const Parameter& parameter) {
  return parameter.type == Parameter::Type::text && parameter.is_by_name;
}

} // namespace strata
