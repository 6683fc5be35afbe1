#pragma once

#include <strata/core/setting.hpp>
#include <strata/core/table.hpp>

#include <nlohmann/json.hpp>

namespace strata {

using Json = nlohmann::ordered_json;

/// A Setting or a Cell.
template <class... Alternatives> Json to_json(const std::variant<Alternatives...>& any) {
  return std::visit(
      []<class T>(const T& value) {
        Json json;
        if constexpr (std::is_same_v<T, Setting::List>) {
          json = Json::array();
          for (const Setting& item : value) {
            json.push_back(to_json(item.value));
          }
        } else if constexpr (std::is_same_v<T, Setting::Map>) {
          json = Json::object();
          for (const auto& [key, item] : value) {
            json[key] = to_json(item.value);
          }
        } else if constexpr (!std::is_same_v<T, std::monostate>) {
          json = value;
        }
        return json;
      },
      any);
}

} // namespace strata
