// A build tree compiles each built-in plugin on first use. An installation has them all.
#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace strata {

/// The directory of the built-in plugins' libraries.
std::filesystem::path get_plugin_directory();

/// The names of the built-in plugins that have a build target but no library yet.
std::set<std::string> find_unbuilt_plugins();

/// The script that builds CMake targets, which are named after their plugins. Its usage is in
/// framework/cmake/build_targets.sh.
std::filesystem::path get_build_script();

} // namespace strata
