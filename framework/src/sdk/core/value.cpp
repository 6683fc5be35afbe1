#include <strata/core/error.hpp>
#include <strata/core/value.hpp>

#include <algorithm>
#include <array>
#include <utility>

namespace strata {

std::string name_of(Kind kind) {
  constexpr std::array names{"problem", "network", "model", "activations", "findings", "report"};
  return names.at(std::to_underlying(kind));
}

std::string to_string(CaveatKind kind) {
  constexpr std::array names{"unsolved", "unverified", "untrained",  "partly_trained",
                             "shuffled", "inherited",  "task_failed"};
  return names.at(std::to_underlying(kind));
}

Value::Value() = default;
Value::~Value() = default;

const Table& Value::table(std::string_view name) const {
  std::vector<std::string> names;
  for (const Table& table : content.tables) {
    if (table.name == name) {
      return table;
    }
    names.push_back(table.name);
  }
  throw make_unknown_name_error("There is no table '" + std::string(name) + "'.", name, names);
}

Table& Value::table(std::string_view name) {
  return const_cast<Table&>(std::as_const(*this).table(name));
}

void Value::release() {
  content.checkpoints.clear();
  content.figures.clear();
  content.files.clear();
  for (const auto& forget : forgetters_) {
    forget();
  }
}

} // namespace strata
