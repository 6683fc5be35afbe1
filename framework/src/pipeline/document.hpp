#pragma once

#include "pipeline/diagnostics.hpp"

#include <strata/core/setting.hpp>

#include <filesystem>

namespace strata {

/// A TOML value that knows where it was written. A table's members are in the file's order.
struct Node {
  enum class Type { scalar, list, table };

  Type type = Type::table;
  Setting scalar;
  std::vector<Node> children;
  std::string key;
  SourceLocation location, key_location;

  bool is_table() const { return type == Type::table; }
  const std::string* text() const { return scalar.as<std::string>(); }
  /// Null if there is no such member.
  const Node* find(std::string_view name) const;
  /// A list's items. Anything else is a list of one.
  std::span<const Node> items() const;
  Setting setting() const;

  /// Reports each key that is not one of `valid`, with the nearest that is.
  void check_keys(const std::vector<std::string>& valid, const std::string& owner,
                  Diagnostics& diagnostics) const;
};

/// Throws Error.
Source read_source(const std::filesystem::path& file);
/// One text, without what it extends. Throws BadPipeline.
Node parse_document(Source source);
/// Applies one `--set KEY=VALUE`.
void override_key(Node& document, const std::string& assignment);

} // namespace strata
