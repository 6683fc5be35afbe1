#include "pipeline/size.hpp"

#include <strata/core/error.hpp>

#include <fmt/format.h>

#include <charconv>
#include <cmath>

namespace strata {

double parse_size(const std::string& text, const std::string& what) {
  double number = 0;
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), number);
  const std::string_view unit = end + (*end == ' ' ? 1 : 0);
  const std::size_t power =
      unit.empty() ? 0 : std::string_view("BKMGT").find(static_cast<char>(unit[0] & ~0x20));
  if (fault != std::errc() || !(number >= 0) || std::isinf(number) || power == std::string::npos ||
      (unit.size() > 1 && unit.substr(1) != "B" && unit.substr(1) != "iB")) {
    throw Error(ErrorCode::invalid_number,
                fmt::format("{} takes a size such as 500M or 4G, not '{}'.", what, text),
                {{"value", text}});
  }
  return number * std::pow(1024, power);
}

std::string size_text(double bytes) {
  constexpr double gibibyte = 1024 * mebibyte;
  return bytes < gibibyte ? fmt::format("{:.0f}M", bytes / mebibyte)
                          : fmt::format("{:.1f}G", bytes / gibibyte);
}

} // namespace strata
