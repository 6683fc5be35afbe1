#pragma once

#include <strata/core/value.hpp>

namespace strata {

/// What the cache keeps of a task.
struct Entry {
  double seconds = 0; ///< What computing it took.
  Content content;
};

std::string encode_entry(double seconds, const Content& content);
/// Empty if the bytes are no entry.
std::optional<Entry> decode_entry(std::string_view bytes);

} // namespace strata
