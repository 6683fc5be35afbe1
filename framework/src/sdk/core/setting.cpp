#include <strata/core/setting.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace strata {
namespace {

std::string quoted(const std::string& text) {
  std::string out = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') {
      out += {'\\', letter};
    } else if ((letter >= 0 && letter < ' ') || letter == '\x7f') {
      out += fmt::format("\\u{:04X}", int{letter});
    } else {
      out += letter;
    }
  }
  return out + '"';
}

} // namespace

bool Setting::operator==(const Setting& other) const {
  return value == other.value;
}

std::string to_toml(const Setting& setting) {
  return std::visit(
      []<class T>(const T& value) -> std::string {
        std::vector<std::string> parts;
        if constexpr (std::is_same_v<T, std::monostate>) {
          return "";
        } else if constexpr (std::is_same_v<T, std::string>) {
          return quoted(value);
        } else if constexpr (std::is_same_v<T, Setting::List>) {
          for (const Setting& item : value) {
            parts.push_back(to_toml(item));
          }
          return fmt::format("[{}]", fmt::join(parts, ", "));
        } else if constexpr (std::is_same_v<T, Setting::Map>) {
          for (const auto& [key, item] : value) {
            parts.push_back(quoted(key) + " = " + to_toml(item));
          }
          return fmt::format("{{ {} }}", fmt::join(parts, ", "));
        } else {
          const std::string text = fmt::to_string(value);
          const bool looks_whole = text.find_first_not_of("-0123456789") == std::string::npos;
          return text + (std::is_same_v<T, double> && looks_whole ? ".0" : "");
        }
      },
      setting.value);
}

std::string text_of(const Setting& setting) {
  const auto* text = setting.as<std::string>();
  return text != nullptr ? *text : to_toml(setting);
}

} // namespace strata
