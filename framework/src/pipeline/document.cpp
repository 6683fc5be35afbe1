#include "pipeline/document.hpp"

#include <strata/core/table.hpp>

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <fstream>

namespace strata {
namespace {

constexpr std::uintmax_t most_bytes = 4 << 20;
constexpr std::size_t most_depth = 32;

using Shared = std::shared_ptr<const Source>;

SourceLocation to_location(const toml::source_region& region, const Shared& source,
                           const std::shared_ptr<const KeyPath>& key_path) {
  const auto [line, column] = region.begin;
  const bool is_span = region.end.line == line && region.end.column > column;
  return {source, std::max(line, 1U), std::max(column, 1U),
          is_span ? region.end.column - column : 1, key_path};
}

/// Converts `from`, which is the value at `key_path` in `source`, and all that it contains.
Node convert(const toml::node& from, const Shared& source,
             const std::shared_ptr<const KeyPath>& key_path, std::size_t depth,
             Diagnostics& diagnostics) {
  Node node{.type = Node::Type::scalar, .location = to_location(from.source(), source, key_path)};
  if (depth > most_depth) {
    diagnostics.add(node.location, ErrorCode::limit_exceeded,
                    fmt::format("Values nest at most {} deep.", most_depth),
                    {{"limit", std::to_string(most_depth)}});
  } else if (const auto* table = from.as_table()) {
    node.type = Node::Type::table;
    for (const auto& [key, value] : *table) {
      const auto child_path = std::make_shared<const KeyPath>(key_path, std::string(key.str()));
      Node& child =
          node.children.emplace_back(convert(value, source, child_path, depth + 1, diagnostics));
      child.key = key.str();
      child.key_location = to_location(key.source(), source, child_path);
    }
    std::ranges::sort(node.children, {}, [](const Node& child) {
      return std::pair(child.key_location.line, child.key_location.column);
    });
  } else if (const auto* list = from.as_array()) {
    node.type = Node::Type::list;
    for (const toml::node& item : *list) {
      const auto item_path =
          std::make_shared<const KeyPath>(key_path, std::to_string(node.children.size()), true);
      node.children.push_back(convert(item, source, item_path, depth + 1, diagnostics));
    }
  } else {
    from.visit([&]<class T>(const T& value) {
      if constexpr (toml::is_string<T> || toml::is_number<T> || toml::is_boolean<T>) {
        node.scalar.value = value.get();
      } else {
        diagnostics.add(node.location, ErrorCode::type_mismatch,
                        "Pipelines have no dates or times. Put it in quotes.");
      }
    });
  }
  node.key_location = node.location;
  return node;
}

/// Follows a dotted key down through both trees, and puts the value where it ends.
void merge(Node& into, const Node& path, std::size_t equals_column) {
  for (const Node& child : path.children) {
    const auto old = std::ranges::find(into.children, child.key, &Node::key);
    if (old == into.children.end()) {
      into.children.push_back(child);
    } else if (child.is_table() && child.location.column < equals_column && old->is_table()) {
      merge(*old, child, equals_column);
    } else {
      *old = child;
    }
  }
}

} // namespace

void override_key(Node& document, const std::string& assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos) {
    throw Error(
        ErrorCode::syntax_error,
        fmt::format("--set {} needs the form KEY=VALUE, as in stage.network.width=48.", assignment),
        {{"value", assignment}});
  }
  // A shell takes the quotes off text, so a value that does not start like TOML is text.
  const std::string key = assignment.substr(0, equals + 1);
  const std::string value = assignment.substr(equals + 1);
  Node parsed;
  try {
    parsed = parse_document({"--set", assignment});
  } catch (const BadPipeline&) {
    if (value.find_first_of("[{\"'") == 0) {
      throw;
    }
    parsed = parse_document({"--set", key + to_toml({value})});
  }
  merge(document, parsed, characters(key));
}

const Node* Node::find(std::string_view name) const {
  const auto found = std::ranges::find(children, name, &Node::key);
  return is_table() && found != children.end() ? &*found : nullptr;
}

std::span<const Node> Node::items() const {
  return type == Type::list ? std::span(children) : std::span(this, 1);
}

Setting Node::setting() const {
  Setting::List list;
  Setting::Map map;
  for (const Node& child : children) {
    if (is_table()) {
      map.push_back({child.key, child.setting()});
    } else {
      list.push_back(child.setting());
    }
  }
  return type == Type::scalar ? scalar : (is_table() ? Setting{map} : Setting{list});
}

void Node::check_keys(const std::vector<std::string>& valid, const std::string& owner,
                      Diagnostics& diagnostics) const {
  for (const Node& child : children) {
    if (!std::ranges::contains(valid, child.key)) {
      diagnostics.add(child.key_location,
                      make_unknown_name_error(fmt::format("{} has no key '{}'.", owner, child.key),
                                              child.key, valid));
    }
  }
}

Node parse_document(Source source) {
  if (source.text.starts_with("\xEF\xBB\xBF")) {
    source.text.erase(0, 3);
  }
  const auto shared = std::make_shared<const Source>(std::move(source));
  Diagnostics diagnostics;
  Node document;
  try {
    document = convert(toml::parse(shared->text), shared, nullptr, 0, diagnostics);
  } catch (const toml::parse_error& error) {
    diagnostics.add(to_location(error.source(), shared, nullptr), ErrorCode::syntax_error,
                    fmt::format("This is not TOML in UTF-8. {}.", error.description()));
  }
  diagnostics.raise();
  return document;
}

Source read_source(const std::filesystem::path& file) {
  std::error_code fault;
  const std::uintmax_t size = std::filesystem::file_size(file, fault);
  std::ifstream stream(file, std::ios::binary);
  if (fault || !stream || size > most_bytes) {
    throw Error(
        fault || !stream ? ErrorCode::unreadable_file : ErrorCode::limit_exceeded,
        fmt::format("Cannot read the pipeline {}: {}.", file.string(),
                    fault ? fault.message() : (stream ? "it is over 4 MiB" : "no permission")),
        {{"file", file.string()}});
  }
  return {file.string(), {std::istreambuf_iterator(stream), {}}};
}

} // namespace strata
