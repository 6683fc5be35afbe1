#include "plugin/build_tree.hpp"

#include "plugin/libraries.hpp"

#include <fstream>

namespace strata {

std::filesystem::path get_plugin_directory() {
  return core_library().parent_path() / "strata/plugins";
}

std::set<std::string> find_unbuilt_plugins() {
  const std::filesystem::path directory = get_plugin_directory();
  std::set<std::string> names;
  std::ifstream targets(directory.parent_path() / "plugin_targets.txt");
  for (std::string name; targets >> name;) {
    if (!std::filesystem::exists(directory / (name + ".so"))) {
      names.insert(name);
    }
  }
  return names;
}

std::filesystem::path get_build_script() {
  return get_plugin_directory().parent_path() / "build_targets.sh";
}

} // namespace strata
