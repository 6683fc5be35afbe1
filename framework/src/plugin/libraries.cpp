#include "plugin/libraries.hpp"

#include <strata/core/error.hpp>
#include <strata/core/simd.hpp>

#define BOOST_DLL_USE_STD_FS
#include <boost/dll/runtime_symbol_info.hpp>

#include <dlfcn.h>
#include <link.h>

#include <bit>
#include <map>
#include <mutex>
#include <set>
#include <vector>

namespace strata {
namespace {

using Libraries = std::set<const link_map*>;

/// Returns the library with this path or soname, or null if it is not loaded.
const link_map* find_loaded_library(const char* name) {
  // dlopen searches every loaded library by name. None is ever unloaded, so a match stays valid.
  static std::mutex mutex;
  static std::map<std::string, link_map*> libraries_by_name;
  const std::lock_guard lock(mutex);
  link_map*& library = libraries_by_name[name];
  if (library != nullptr) {
    return library;
  }
  if (void* handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD)) {
    dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&library));
    dlclose(handle);
  }
  return library;
}

/// Returns the library with this path or soname. Throws Error if it is not loaded.
const link_map* get_loaded_library(const char* name) {
  const link_map* library = find_loaded_library(name);
  if (library == nullptr) {
    throw Error(ErrorCode::invalid_plugin,
                std::string("The library ") + name + " is linked, but was not loaded.");
  }
  return library;
}

/// The names in a library's dynamic section of those that it links.
std::vector<const char*> needed_by(const link_map& library) {
  ElfW(Addr) strings = 0;
  std::vector<std::size_t> offsets;
  for (const ElfW(Dyn)* entry = library.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) {
      strings = entry->d_un.d_ptr;
    } else if (entry->d_tag == DT_NEEDED) {
      offsets.push_back(entry->d_un.d_val);
    }
  }
  if (strings < library.l_addr) {
    strings += library.l_addr; // The loader leaves a read-only section as the file has it.
  }
  std::vector<const char*> names;
  names.reserve(offsets.size());
  for (const std::size_t offset : offsets) {
    names.push_back(std::bit_cast<const char*>(strings + offset));
  }
  return names;
}

/// Adds all that `library` links, however indirectly, but for `left_out`.
void collect_links(const link_map& library, const Libraries& left_out, Libraries& found) {
  for (const char* name : needed_by(library)) {
    const link_map* linked = get_loaded_library(name);
    if (!left_out.contains(linked) && found.insert(linked).second) {
      collect_links(*linked, left_out, found);
    }
  }
}

/// Returns the third-party libraries under the SDK, which the runner always loads.
const Libraries& system_libraries() {
  static const Libraries libraries = [] {
    const Libraries base{get_loaded_library("libstrata_core.so"),
                         get_loaded_library("libstrata_numerics.so"),
                         get_loaded_library("libstrata_io.so")};
    Libraries dependencies;
    for (const link_map* library : base) {
      collect_links(*library, base, dependencies);
    }
    return dependencies;
  }();
  return libraries;
}

/// A library is never unloaded, so its first digest is that of the code that runs.
std::string digest_of(const link_map* library) {
  static std::mutex mutex;
  static std::map<const link_map*, std::string> known;
  const std::lock_guard lock(mutex);
  if (!known.contains(library)) {
    known.emplace(library, Digest::of_file(library->l_name).hex());
  }
  return known.at(library);
}

} // namespace

std::filesystem::path core_library() {
  return std::filesystem::canonical(boost::dll::symbol_location(simd_target));
}

Digest compute_code_digest(const std::filesystem::path& plugin,
                           std::initializer_list<const char*> excluded_sonames) {
  Libraries excluded = system_libraries();
  for (const char* soname : excluded_sonames) {
    excluded.insert(find_loaded_library(soname));
  }
  // The core defines what the cache stores, so it counts even for a plugin that calls none of it.
  const link_map* root = get_loaded_library(plugin.c_str());
  Libraries libraries{root, get_loaded_library("libstrata_core.so")};
  collect_links(*root, excluded, libraries);
  std::set<std::string> digests;
  for (const link_map* library : libraries) {
    digests.insert(digest_of(library));
  }
  std::string text;
  for (const std::string& digest : digests) {
    text += digest;
  }
  return Digest::of(text);
}

Digest compute_code_digest(const std::type_info& type) {
  return compute_code_digest(boost::dll::symbol_location(type));
}

} // namespace strata
