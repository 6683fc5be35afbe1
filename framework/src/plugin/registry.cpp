#include "plugin/registry.hpp"

#include "plugin/build_tree.hpp"
#include "plugin/libraries.hpp"

#define BOOST_DLL_USE_STD_FS
#include <boost/dll/shared_library.hpp>
#include <boost/tokenizer.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace strata {
namespace {

namespace fs = std::filesystem;

ScriptLoader script_loader = nullptr;
PluginBuilder plugin_builder = nullptr;

const PluginEntry* open_entry(const fs::path& path) {
  namespace mode = boost::dll::load_mode;
  const auto fault = [&](const std::string& what) {
    return Error(ErrorCode::invalid_plugin, path.string() + " " + what);
  };
  boost::dll::shared_library library;
  try {
    library.load(path, mode::rtld_now | mode::rtld_local | static_cast<mode::type>(RTLD_NODELETE));
  } catch (const std::exception& error) {
    throw fault(fmt::format("cannot be loaded. Build it again against this strata, with all the "
                            "libraries that it uses, or remove it.\n  {}",
                            error.what()));
  }
  if (!library.has("strata_sdk_version") || !library.has("strata_plugin")) {
    throw fault("is not a strata plugin. End its source with STRATA_PLUGIN(\"kind.name\", Type), "
                "or move it out of the plugin folder.");
  }
  if (const auto version = library.get<std::uint32_t()>("strata_sdk_version")();
      version != sdk_version) {
    throw fault(fmt::format("was built for version {} of the SDK, and this strata has version {}. "
                            "Build it again.",
                            version, sdk_version));
  }
  return library.get<const PluginEntry*()>("strata_plugin")();
}

template <class Item> const Item* named(const std::deque<Item>& items, std::string_view key) {
  const auto found = std::ranges::find(items, key, &Item::name);
  return found == items.end() ? nullptr : &*found;
}

} // namespace

const Parameter* Plugin::parameter(std::string_view key) const {
  return named(schema.parameters, key);
}

const InputSlot* Plugin::input(std::string_view key) const {
  return named(schema.inputs, key);
}

fs::path install_prefix() {
  return core_library().parent_path().parent_path();
}

void set_script_loader(ScriptLoader loader) {
  script_loader = loader;
}

void set_plugin_builder(PluginBuilder builder) {
  plugin_builder = builder;
}

Registry Registry::built_in() {
  static const Registry loaded = [] {
    Registry registry;
    // Listed first, so that a plugin which another process links meanwhile is in either set.
    std::set<std::string> unbuilt_names = find_unbuilt_plugins();
    for (const Plugin* plugin : registry.load(get_plugin_directory())) {
      registry.built_in_.insert(plugin->path);
      unbuilt_names.erase(plugin->name());
    }
    registry.unbuilt_names_ = std::move(unbuilt_names);
    return registry;
  }();
  return loaded;
}

Registry Registry::standard() {
  Registry registry = built_in();
  const char* variable = std::getenv("STRATA_PLUGIN_PATH");
  const std::string folders = variable != nullptr ? variable : "";
  for (const std::string& folder : boost::tokenizer(folders, boost::char_separator(":"))) {
    registry.load(folder);
  }
  return registry;
}

std::vector<const Plugin*> Registry::load(const fs::path& path) {
  const bool is_script = path.extension() == ".py";
  if (!fs::exists(path)) {
    throw Error(ErrorCode::unreadable_file,
                fmt::format("There is no plugin or folder of plugins at {}.{}", path.string(),
                            is_script ? "" : " Has it been built?"));
  }
  std::vector<const Plugin*> loaded;
  if (is_script) {
    if (script_loader == nullptr) {
      throw Error(ErrorCode::invalid_plugin,
                  fmt::format("{} needs strata's Python package.", path.string()));
    }
    for (Plugin& plugin : script_loader(fs::canonical(path))) {
      loaded.push_back(&add(std::move(plugin)));
    }
    return loaded;
  }
  std::set<fs::path> files{path};
  if (fs::is_directory(path)) {
    files = std::set<fs::path>(fs::directory_iterator(path), fs::directory_iterator());
    std::erase_if(files, [](const fs::path& file) { return file.extension() != ".so"; });
  }
  loaded.reserve(files.size());
  for (const fs::path& file : files) {
    loaded.push_back(&load_library(fs::weakly_canonical(fs::absolute(file))));
  }
  return loaded;
}

const Plugin& Registry::load_library(const fs::path& path) {
  const PluginEntry* entry = open_entry(path);
  const Digest work_code =
      entry->output == Kind::problem
          ? compute_code_digest(path, {"libstrata_io.so", "libstrata_pde_io.so"})
          : compute_code_digest(path, {"libstrata_verification.so"});
  return add({.entry = entry,
              .path = path,
              .code = compute_code_digest(path),
              .work_code = work_code,
              .create = entry->create});
}

const Plugin& Registry::add(Plugin plugin) {
  const std::string name = plugin.name();
  const fs::path path = plugin.path;
  const std::string source = path.empty() ? "A Python function" : path.string();
  bool replaces_built_in = unbuilt_names_.erase(name) > 0;
  if (const auto known = plugins_.find(name);
      known != plugins_.end() && !known->second.path.empty()) {
    if (known->second.path == path || built_in_.contains(path)) {
      return known->second;
    }
    if (!built_in_.contains(known->second.path)) {
      if (path.empty()) {
        return known->second;
      }
      throw Error(ErrorCode::duplicate_name,
                  fmt::format("Two {} are both the plugin '{}': {} and {}. Rename or remove one.",
                              plugin.is_script ? "files" : "libraries", name,
                              known->second.path.string(), source));
    }
    replaces_built_in = true;
  }
  if (replaces_built_in) {
    notes_.push_back(fmt::format("{} takes the place of the built-in plugin '{}'.", source, name));
  }
  try {
    plugin.blank = plugin.create();
    plugin.blank->declare(plugin.schema);
  } catch (const std::exception& error) {
    throw Error(ErrorCode::invalid_plugin,
                fmt::format("{} fails in `declare`: {}", source, error.what()));
  }
  return plugins_.insert_or_assign(name, std::move(plugin)).first->second;
}

const Plugin& Registry::get(const std::string& name) const {
  if (const Plugin* plugin = find(name)) {
    return *plugin;
  }
  const Error error =
      make_unknown_name_error(fmt::format("There is no plugin '{}'.", name), name, get_names());
  throw Error(error, fmt::format("{} `strata list` shows them all.", error.what()));
}

const Plugin* Registry::find(const std::string& name) const {
  if (const auto it = plugins_.find(name); it != plugins_.end()) {
    return &it->second;
  }
  ensure_built({name});
  return nullptr;
}

const std::map<std::string, Plugin>& Registry::all() const {
  ensure_built({unbuilt_names_.begin(), unbuilt_names_.end()});
  return plugins_;
}

std::vector<std::string> Registry::get_names() const {
  std::set<std::string> names = unbuilt_names_;
  names.insert_range(keys_of(plugins_));
  return {names.begin(), names.end()};
}

void Registry::ensure_built(const std::vector<std::string>& names) const {
  std::vector<std::string> targets;
  for (const std::string& name : unbuilt_names_) {
    if (std::ranges::contains(names, name)) {
      targets.push_back(name);
    }
  }
  if (targets.empty()) {
    return;
  }
  if (plugin_builder != nullptr) {
    plugin_builder(targets);
  }
  throw Error(
      fmt::format("The built-in plugin '{}' is not built. Run `./dev build`.", targets.front()));
}

} // namespace strata
