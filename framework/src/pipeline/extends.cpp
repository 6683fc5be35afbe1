#include "pipeline/extends.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace strata {
namespace {

namespace fs = std::filesystem;

Node* member(Node& table, std::string_view key) {
  const auto found = std::ranges::find(table.children, key, &Node::key);
  return table.is_table() && found != table.children.end() ? &*found : nullptr;
}

/// A bare name is that of a shipped pipeline. Those that are made to be extended come first.
fs::path find_base(const std::string& name, const fs::path& folder) {
  if (name.ends_with(".toml") || name.contains('/')) {
    return (folder / name).lexically_normal();
  }
  const fs::path shipped = install_prefix() / "share/strata/pipelines";
  std::vector<std::string> names;
  for (const fs::path& location : {shipped / "bases", shipped}) {
    std::error_code ignored;
    for (const fs::path& file : fs::directory_iterator(location, ignored)) {
      if (file.extension() != ".toml") {
        continue;
      }
      if (file.stem() == name) {
        return file;
      }
      names.push_back(file.stem());
    }
  }
  std::ranges::sort(names);
  const Error error = make_unknown_name_error(
      fmt::format("No shipped pipeline is called '{}'.", name), name, names);
  throw Error(error, fmt::format("{} A file's name ends in .toml.", error.what()));
}

/// `chain` has the files that lead here.
Source with_bases(Source source, std::vector<fs::path> chain) {
  source.depth = chain.size();
  const Node document = parse_document(source);
  const Node* extends = document.find("extends");
  if (extends == nullptr || source.base) {
    return source;
  }
  chain.emplace_back(source.name);
  Diagnostics diagnostics;
  Source base;
  try {
    if (extends->text() == nullptr) {
      throw Error(ErrorCode::type_mismatch, "`extends` is one pipeline's name or path, in quotes.");
    }
    const fs::path path = find_base(*extends->text(), fs::path(source.name).parent_path());
    std::error_code ignored;
    const auto again = std::ranges::find_if(
        chain, [&](const fs::path& earlier) { return fs::equivalent(earlier, path, ignored); });
    if (again != chain.end()) {
      throw Error(ErrorCode::dependency_cycle,
                  fmt::format("This `extends` is circular: {} extends {}.",
                              fmt::join(std::vector<std::string>(again, chain.end()), " extends "),
                              path.string()),
                  {{"file", path.string()}});
    }
    base = read_source(path);
  } catch (const Error& error) {
    diagnostics.add(extends->location, error);
  }
  diagnostics.raise();
  source.base = std::make_shared<Source>(with_bases(std::move(base), chain));
  return source;
}

/// Adds the base's members that a table lacks, after its own.
void inherit_members(const Node& base, Node& table) {
  for (const Node& child : base.children) {
    if (table.is_table() && base.is_table() && table.find(child.key) == nullptr) {
      table.children.push_back(child);
    }
  }
}

/// Stages keep the base's order. New ones follow.
void inherit_stages(const Node& base, Node& stages) {
  if (!base.is_table() || !stages.is_table()) {
    return;
  }
  for (Node& stage : stages.children) {
    if (const Node* old = base.find(stage.key)) {
      inherit_members(*old, stage);
    }
  }
  inherit_members(base, stages);
  std::ranges::stable_sort(stages.children, {}, [&](const Node& stage) {
    return std::ranges::find(base.children, stage.key, &Node::key) - base.children.begin();
  });
}

Node merged(const Source& source) {
  Node document = parse_document(source);
  if (!source.base) {
    return document;
  }
  std::erase_if(document.children, [](const Node& child) { return child.key == "extends"; });
  const Node base = merged(*source.base);
  for (Node& own : document.children) {
    const Node* old = base.find(own.key);
    if (old != nullptr && own.key == "stage") {
      inherit_stages(*old, own);
    } else if (old != nullptr && own.key == "plugins") {
      std::vector<Node> all(old->items().begin(), old->items().end());
      all.insert(all.end(), own.items().begin(), own.items().end());
      own = {.type = Node::Type::list,
             .children = all,
             .key = own.key,
             .location = own.location,
             .key_location = own.key_location};
    } else if (old != nullptr) {
      inherit_members(*old, own);
    }
  }
  inherit_members(base, document);
  return document;
}

/// Whether a key ties a stage into the graph, and the plugin, if that is known, has it.
bool is_wiring(const Node& entry, const Plugin* plugin) {
  if (entry.key == "over" || entry.key == "only") {
    return true;
  }
  if (entry.key == "seed") {
    return plugin == nullptr || plugin->parameter("seed") != nullptr;
  }
  const auto items = entry.items();
  const bool is_reference =
      !items.empty() && items[0].text() != nullptr && items[0].text()->starts_with('@');
  return is_reference && (plugin == nullptr || plugin->input(entry.key) != nullptr);
}

/// Null unless the entry is there, and is a known plugin's name.
const Plugin* plugin_named(const Node* entry, const Registry& registry) {
  return entry != nullptr && entry->text() != nullptr ? registry.find(*entry->text()) : nullptr;
}

/// The stage's `use` or `like`, whichever is less deeply inherited. Null if it has neither.
const Node* find_head(const Node& stage) {
  const Node* use = stage.find("use");
  const Node* like = stage.find("like");
  const bool prefers_like =
      use == nullptr ||
      (like != nullptr && like->key_location.source->depth < use->key_location.source->depth);
  return prefers_like ? like : use;
}

/// A stage that names its plugin anew keeps only its place in the graph.
void drop_replaced_keys(Node& stage, const Registry& registry) {
  const Node* head = find_head(stage);
  if (head == nullptr) {
    return;
  }
  const std::size_t depth = head->key_location.source->depth;
  const Plugin* plugin = plugin_named(head, registry);
  std::erase_if(stage.children, [&](const Node& entry) {
    return entry.key_location.source->depth > depth && !is_wiring(entry, plugin);
  });
}

/// A stage's title and note tell it from the others, so none that is `like` it takes them. A
/// plugin's parameter of such a name is inherited as any other is.
Node without_heading(Node stage, const Registry& registry) {
  const Plugin* plugin = plugin_named(stage.find("use"), registry);
  std::erase_if(stage.children, [&](const Node& entry) {
    return (entry.key == "title" || entry.key == "note") &&
           (plugin == nullptr || plugin->parameter(entry.key) == nullptr);
  });
  return stage;
}

/// `open` has the stages that wait for this one.
void fill_like(Node& stage, Node& stages, std::vector<std::string> open, const Registry& registry,
               Diagnostics& diagnostics) {
  if (stage.find("like") == nullptr || stage.find("use") != nullptr) {
    return;
  }
  const Node like = *stage.find("like");
  open.push_back(stage.key);
  const std::string name = text_of(like.setting());
  Node* other = member(stages, name.starts_with('@') ? name.substr(1) : name);
  if (other == nullptr) {
    std::vector<std::string> names(std::from_range,
                                   std::views::transform(stages.children, &Node::key));
    return diagnostics.add(
        like.location,
        make_unknown_name_error(fmt::format("There is no stage '{}'.", name), name, names));
  }
  if (std::ranges::contains(open, other->key)) {
    return diagnostics.add(like.location, ErrorCode::dependency_cycle,
                           fmt::format("These stages are each like the next, in a circle: '{}'.",
                                       fmt::join(open, "', '")));
  }
  fill_like(*other, stages, open, registry, diagnostics);
  std::erase_if(stage.children, [](const Node& entry) { return entry.key == "like"; });
  inherit_members(without_heading(*other, registry), stage);
}

} // namespace

Node merge_document(const Source& source, const std::vector<std::string>& overrides) {
  Node document = merged(with_bases(source, {}));
  for (const std::string& assignment : overrides) {
    override_key(document, assignment);
  }
  return document;
}

Node read_document(const fs::path& file, const std::vector<std::string>& overrides) {
  return merge_document(read_source(file), overrides);
}

void settle_stages(Node& document, const Registry& registry, Diagnostics& diagnostics) {
  Node* stages = member(document, "stage");
  if (stages == nullptr || !stages->is_table()) {
    return;
  }
  std::erase_if(stages->children, [](const Node& stage) { return stage.scalar == Setting{false}; });
  std::vector<std::string> plugin_names;
  for (const Node& stage : stages->children) {
    if (const Node* head = find_head(stage); head != nullptr && head->text() != nullptr) {
      plugin_names.push_back(*head->text());
    }
  }
  registry.ensure_built(plugin_names);
  for (Node& stage : stages->children) {
    drop_replaced_keys(stage, registry);
  }
  for (Node& stage : stages->children) {
    fill_like(stage, *stages, {}, registry, diagnostics);
  }
}

fs::path folder_of(const SourceLocation& location, const fs::path& pipeline) {
  return (location.source->depth > 0 ? fs::path(location.source->name) : pipeline).parent_path();
}

} // namespace strata
