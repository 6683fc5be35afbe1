#include "pipeline/stage_reader.hpp"
#include "pipeline/interpolation.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace strata {
namespace {

const std::vector<std::string> common_keys{"use", "over", "only"};
/// These are common too, but a plugin that has a parameter of that name gets its value.
const std::vector<std::string> heading_keys{"title", "note"};

struct StageReader {
  const Node& node;
  const std::map<std::string, std::size_t>& stages;
  const Registry& registry;
  Axes& axes;
  Diagnostics& diagnostics;
  StageSpec spec{node.key, &node};

  void at(const SourceLocation& location, const std::function<void()>& action) const {
    try {
      action();
    } catch (const Error& error) {
      diagnostics.add(location, error);
    }
  }

  void read_plugins(const Node& use) {
    at(use.location, [&] {
      if (use.text() == nullptr) {
        throw Error(ErrorCode::type_mismatch, "`use` is a plugin's name in quotes: \"kind.name\".");
      }
      find_axes(*use.text(), axes, spec.own_axes);
      std::vector<std::string> names;
      for (const Assignment& assignment : axes.product(spec.own_axes)) {
        names.push_back(spec.get_plugin_name(axes, assignment));
      }
      registry.ensure_built(names);
      std::set<const Plugin*> plugins;
      for (const std::string& name : names) {
        plugins.insert(&registry.get(name));
      }
      spec.plugins = plugins;
    });
    spec.is_report = std::ranges::any_of(
        spec.plugins, [](const Plugin* plugin) { return plugin->entry->output == Kind::report; });
  }

  void check_against(const Plugin& plugin) const {
    std::vector<std::string> keys = common_keys;
    std::vector<ParameterError> missing;
    const auto note = [&](const auto& item) {
      keys.push_back(item.name);
      if (item.is_required && node.find(item.name) == nullptr) {
        missing.emplace_back(
            item.name, Error(ErrorCode::missing_value,
                             fmt::format("{} needs `{}`. {}", plugin.name(), item.name, item.doc),
                             {{"name", item.name}}));
      }
    };
    std::ranges::for_each(plugin.schema.inputs, note);
    std::ranges::for_each(plugin.schema.parameters, note);
    for (const std::string& key : heading_keys) {
      if (!std::ranges::contains(keys, key)) {
        keys.push_back(key);
      }
    }
    const std::size_t before = diagnostics.count();
    node.check_keys(keys, plugin.name(), diagnostics);
    // A misspelt key is the likely cause of a missing one.
    if (diagnostics.count() == before) {
      for (const ParameterError& error : missing) {
        diagnostics.add(spec.make_diagnostic(error));
      }
    }
    for (const InputSlot& slot : plugin.schema.inputs) {
      const Node* given = node.find(slot.name);
      const std::size_t count = given != nullptr ? given->items().size() : 1;
      if (count == 0 || (count > 1 && slot.arity != InputSlot::Arity::several)) {
        diagnostics.add(given->location,
                        count == 0 ? ErrorCode::missing_value : ErrorCode::type_mismatch,
                        fmt::format("`{}` takes {} stage, not {}.", slot.name,
                                    count == 0 ? "at least one" : "one", count));
      }
    }
  }

  /// Under an unknown key or plugin a reference is still read, so that its axes count as used.
  bool is_input(const Node& entry) const {
    const Plugin* plugin = spec.plugins.empty() ? nullptr : *spec.plugins.begin();
    if (plugin != nullptr &&
        (plugin->input(entry.key) != nullptr || plugin->parameter(entry.key) != nullptr)) {
      return plugin->input(entry.key) != nullptr;
    }
    const auto items = entry.items();
    return !items.empty() && items[0].text() != nullptr && items[0].text()->starts_with('@');
  }

  void read_input(const Node& entry) {
    for (const Node& item : entry.items()) {
      at(item.location, [&] {
        if (item.text() == nullptr) {
          throw Error(ErrorCode::type_mismatch,
                      fmt::format("`{}` is an input, so it names a stage: \"@name\".", entry.key));
        }
        Reference& reference =
            spec.references.emplace_back(parse_reference(*item.text(), axes, stages));
        reference.input = entry.key;
        reference.location = item.location;
      });
    }
  }

  /// Returns whether the entry is only a heading, and no parameter.
  bool read_heading(const Node& entry) {
    if (!std::ranges::contains(heading_keys, entry.key)) {
      return false;
    }
    const std::string* text = entry.text();
    const auto takes_it = [&](const Plugin* plugin) {
      return plugin->parameter(entry.key) != nullptr || plugin->input(entry.key) != nullptr;
    };
    if (!spec.plugins.empty() && std::ranges::all_of(spec.plugins, takes_it)) {
      if (entry.key == "title" && text != nullptr && !text->contains('$')) {
        spec.title = *text;
      }
      return false;
    }
    if (text == nullptr) {
      diagnostics.add(entry.location, ErrorCode::type_mismatch,
                      fmt::format("A stage's `{}` is text in quotes.", entry.key));
    } else {
      (entry.key == "title" ? spec.title : spec.note) = *text;
    }
    return true;
  }

  void read_over(const Node& over) {
    for (const Node& item : over.items()) {
      at(item.location, [&] {
        const std::size_t axis = axes.use_axis(to_text(to_cell(item.setting())));
        if (spec.is_report) {
          throw Error(ErrorCode::conflicting_keys,
                      "A reporter gathers every axis, so it takes no `over`.");
        }
        if (spec.own_axes.contains(axis) || std::ranges::contains(spec.over, axis)) {
          throw Error(ErrorCode::axis_mismatch,
                      "This axis is already gathered, or gives one of the stage's parameters.");
        }
        spec.over.push_back(axis);
      });
    }
  }

  void read_filter(const Node& entry, const std::string& name, bool is_bounds) {
    if (name.empty()) {
      throw Error(ErrorCode::type_mismatch, "`only` is a table of axes, as in { x = [0.3, 0.6] }.");
    }
    Filter filter{axes.use_column(name), entry.key_location};
    filter.axes = {filter.column.axis};
    find_axes(entry, axes, filter.axes, diagnostics);
    if (is_bounds) {
      entry.check_keys({"from", "to"}, "A range in `only`", diagnostics);
    }
    for (const Node& item : is_bounds ? entry.children : entry.items()) {
      const Setting value = item.setting();
      const bool is_fixed = item.text() == nullptr || !item.text()->contains('$');
      if (is_bounds && is_fixed && !to_number(to_cell(value))) {
        diagnostics.add(item.location, ErrorCode::type_mismatch,
                        "A bound is a number, or an axis such as \"$depth\".");
      } else if (!is_bounds && is_fixed) {
        at(item.location, [&] { axes.require_value(filter.column, value); });
      }
      Setting& bound = item.key == "from" ? filter.from : filter.to;
      (is_bounds ? bound : filter.values.emplace_back()) = value;
    }
    spec.filters.push_back(filter);
  }

  void read_filters(const Node& entry, const std::string& name) {
    const bool is_bounds =
        !name.empty() && (entry.find("from") != nullptr || entry.find("to") != nullptr);
    if (!entry.is_table() || is_bounds) {
      return at(entry.key_location, [&] { read_filter(entry, name, is_bounds); });
    }
    for (const Node& child : entry.children) {
      read_filters(child, name.empty() ? child.key : name + "." + child.key);
    }
  }

  void read() {
    if (!is_plain_name(node.key)) {
      diagnostics.add(node.key_location, ErrorCode::syntax_error,
                      "A stage's name has letters, digits, '_' and '-', and starts with a letter.");
    }
    if (const Node* use = node.find("use")) {
      read_plugins(*use);
    } else if (node.find("like") == nullptr) {
      diagnostics.add(node.key_location, ErrorCode::missing_value,
                      node.is_table() && node.key_location.source->base
                          ? "The base has no stage of this name to change, so this one needs its "
                            "plugin: use = \"kind.name\"."
                          : "A stage is a table that names its plugin: use = \"kind.name\".",
                      {{"name", "use"}});
    }
    for (const Plugin* plugin : spec.plugins) {
      check_against(*plugin);
    }
    for (const Node& entry : node.children) {
      const std::size_t before = diagnostics.count();
      if (read_heading(entry)) {
        continue;
      }
      if (is_input(entry)) {
        read_input(entry);
      } else if (!std::ranges::contains(common_keys, entry.key)) {
        find_axes(entry, axes, spec.own_axes, diagnostics);
        if (diagnostics.count() == before) {
          spec.parameters.push_back({entry.key, entry.setting()});
        }
      }
    }
    if (const Node* over = node.find("over")) {
      read_over(*over);
    }
    if (const Node* only = node.find("only")) {
      read_filters(*only, "");
    }
    if (spec.is_report && !spec.own_axes.empty()) {
      diagnostics.add(node.key_location, ErrorCode::axis_mismatch,
                      "A reporter gathers every axis, so its parameters cannot use one.");
    }
  }
};

} // namespace

StageSpec read_stage(const Node& node, const std::map<std::string, std::size_t>& stages,
                     const Registry& registry, Axes& axes, Diagnostics& diagnostics) {
  const std::size_t before = diagnostics.count();
  StageReader reader{node, stages, registry, axes, diagnostics};
  reader.read();
  reader.spec.is_sound = diagnostics.count() == before && !reader.spec.plugins.empty();
  return std::move(reader.spec);
}

} // namespace strata
