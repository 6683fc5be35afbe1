#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace strata {

/// A parameter's value as a pipeline gives it, with its axes filled in.
struct Setting {
  using List = std::vector<Setting>;
  struct Member;
  using Map = std::vector<Member>; ///< In the file's order.

  std::variant<std::monostate, bool, std::int64_t, double, std::string, List, Map> value;

  template <class T> const T* as() const { return std::get_if<T>(&value); }
  bool empty() const { return value.index() == 0; }
  bool operator==(const Setting& other) const;
};

struct Setting::Member {
  std::string key;
  Setting value;

  bool operator==(const Member&) const = default;
};

/// The value as TOML, with numbers that read back exactly.
std::string to_toml(const Setting& setting);

/// A name as a user gave it: text without its quotes, and anything else as TOML.
std::string text_of(const Setting& setting);

} // namespace strata
