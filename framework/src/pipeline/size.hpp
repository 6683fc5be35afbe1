#pragma once

#include <string>

namespace strata {

inline constexpr double mebibyte = 1 << 20;

/// The bytes in "500M" or "4 GiB". Throws Error, which names `what`, if the text is no size.
double parse_size(const std::string& text, const std::string& what);

/// "480M", "1.2G"
std::string size_text(double bytes);

} // namespace strata
