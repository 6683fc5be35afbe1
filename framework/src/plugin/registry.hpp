#pragma once

#include "plugin/digest.hpp"

#include <strata/stage.hpp>

#include <set>

namespace strata {

/// A loaded plugin. Its library is never unloaded, since values keep its code.
struct Plugin {
  const PluginEntry* entry;
  std::filesystem::path path;
  Digest code; ///< Of its bytes, and those of the libraries that it links.
  /// The same for the key of a training, which leaves out code that cannot change the weights. For
  /// a problem that is the file readers, since its `statement` hashes what they read. For any other
  /// plugin it is the verification, with the solvers behind it.
  Digest work_code;
  std::function<std::unique_ptr<AnyStage>()> create;
  /// It is a script's function. Any activations that it makes are then stored, and no view.
  bool is_script = false;
  std::shared_ptr<AnyStage> blank; ///< What `schema` is bound to.
  Schema schema;

  std::string name() const { return entry->name; }
  /// Both are null if there is no such key.
  const Parameter* parameter(std::string_view key) const;
  const InputSlot* input(std::string_view key) const;
};

/// The folder that holds bin, lib and share: of an installation, or of a build.
std::filesystem::path install_prefix();

/// Gives the plugins in a Python file, without `blank` and `schema`. Throws Error.
using ScriptLoader = std::vector<Plugin> (*)(const std::filesystem::path& script);
/// For a front end, as it starts. Without one, scripts are refused.
void set_script_loader(ScriptLoader loader);

/// Builds the built-in plugins `names` and restarts the process, or throws Error.
using PluginBuilder = void (*)(const std::vector<std::string>& names);
/// For a front end, as it starts. Without a builder, the use of an unbuilt plugin is an error.
void set_plugin_builder(PluginBuilder builder);

/// In a build tree, `get`, `find`, `all` and `ensure_built` may restart the process through the
/// PluginBuilder. A command must therefore look its plugins up before it has any side effect.
class Registry {
public:
  /// The plugins beside the SDK's libraries, which a process loads once.
  static Registry built_in();
  /// Those, and the ones in STRATA_PLUGIN_PATH.
  static Registry standard();

  /// Loads a library, a script, or every library in a folder, and returns their plugins. Throws
  /// Error, with the path and the cure. A plugin takes the place of a built-in one of the same
  /// name.
  std::vector<const Plugin*> load(const std::filesystem::path& path);
  /// The same for a plugin that a front end has made. Without a path, it gives way to any file's.
  const Plugin& add(Plugin plugin);

  /// Throws Error, with the nearest name, if there is no such plugin.
  const Plugin& get(const std::string& name) const;
  /// Null if there is no such plugin.
  const Plugin* find(const std::string& name) const;
  const std::map<std::string, Plugin>& all() const;
  /// The sorted names of all plugins, built or not.
  std::vector<std::string> get_names() const;
  /// Builds those of `names` that are unbuilt, in one parallel build. It ignores unknown names.
  void ensure_built(const std::vector<std::string>& names) const;
  /// A sentence for each built-in plugin whose place was taken.
  const std::vector<std::string>& notes() const { return notes_; }

private:
  const Plugin& load_library(const std::filesystem::path& path);

  std::map<std::string, Plugin> plugins_;
  std::set<std::filesystem::path> built_in_;
  std::set<std::string> unbuilt_names_;
  std::vector<std::string> notes_;
};

} // namespace strata
