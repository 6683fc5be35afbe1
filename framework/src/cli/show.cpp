#include "cli/pipeline_options.hpp"
#include "pipeline/extends.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace strata::cli {
namespace {

namespace fs = std::filesystem;

std::string key_text(const std::string& key) {
  return is_plain_name(key) ? key : to_toml({key});
}

/// A base's paths are relative to its own folder, so they are made so to the pipeline's.
/// In a table of files by name, an entry that is a table has its path under `file`.
std::string value_text(const Node& node, bool is_path, const fs::path& file,
                       bool is_entry = false) {
  if (is_path && node.text() != nullptr && node.location.source->depth > 0) {
    const fs::path path = fs::absolute(folder_of(node.location, file) / *node.text());
    return to_toml({fs::proximate(path, fs::absolute(file).parent_path()).string()});
  }
  if (node.type == Node::Type::scalar) {
    return to_toml(node.scalar);
  }
  std::vector<std::string> parts;
  parts.reserve(node.children.size());
  for (const Node& child : node.children) {
    parts.push_back(
        (node.is_table() ? key_text(child.key) + " = " : "") +
        value_text(child, is_path && (!is_entry || child.key == "file"), file, node.is_table()));
  }
  return fmt::format(fmt::runtime(node.is_table() ? "{{ {} }}" : "[{}]"), fmt::join(parts, ", "));
}

std::string line_of(const Node& entry, bool is_path, const fs::path& file) {
  return fmt::format("{} = {}\n", key_text(entry.key), value_text(entry, is_path, file));
}

std::string stage_text(const StageSpec& stage, const fs::path& file) {
  std::vector<Node> entries = stage.node->children;
  std::ranges::stable_partition(entries, [](const Node& entry) { return entry.key == "use"; });
  std::string text = fmt::format("\n[stage.{}]\n", key_text(stage.name));
  for (const Node& entry : entries) {
    const bool is_path = std::ranges::any_of(stage.plugins, [&](const Plugin* plugin) {
      const Parameter* parameter = plugin->parameter(entry.key);
      return parameter != nullptr && parameter->type == Parameter::Type::file;
    });
    text += line_of(entry, is_path, file);
  }
  return text;
}

// A pipeline with faults is printed too, since that is when it is most wanted.
int show(const Arguments& arguments) {
  const fs::path file = arguments.words[0];
  Registry registry = Registry::standard();
  Diagnostics diagnostics;
  const Pipeline pipeline(file, read_document(file, arguments.all("set")), registry, diagnostics,
                          {});
  if (pipeline.stages.empty()) {
    diagnostics.raise();
  }
  std::string text;
  for (const char* key : {"title", "plugins"}) {
    if (const Node* entry = pipeline.document->find(key)) {
      text += line_of(*entry, entry->key == "plugins", file);
    }
  }
  for (const char* key : {"axes", "slurm"}) {
    const Node* table = pipeline.document->find(key);
    if (table == nullptr || !table->is_table()) {
      continue;
    }
    text += fmt::format("\n[{}]\n", key);
    for (const Node& entry : table->children) {
      if (table->key != "axes" || entry.location.source->depth == 0 ||
          pipeline.axes.is_used(entry.key)) {
        text += line_of(entry, false, file);
      }
    }
  }
  for (const StageSpec& stage : pipeline.stages) {
    text += stage_text(stage, file);
  }
  fmt::print("{}", text);
  diagnostics.raise();
  return done;
}

} // namespace

Command show_command() {
  return {"show",       "FILE", "Print a pipeline merged with all that it extends.", 1, 1,
          {set_option}, show};
}

} // namespace strata::cli
