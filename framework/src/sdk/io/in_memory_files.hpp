// Lets a front end, such as the Python module, pass arrays in memory where a stage expects a file.
#pragma once

#include <strata/io/arrays.hpp>

namespace strata {

/// Registers arrays in memory under virtual paths, which `open_arrays` accepts as it does files.
/// Changes by the arrays' owner cannot be detected, so a run that reads them must use no cache.
class InMemoryFileSet {
public:
  InMemoryFileSet();
  InMemoryFileSet(const InMemoryFileSet&) = delete;
  ~InMemoryFileSet() { clear(); }

  /// Unregisters all paths of this set. Arrays that are already open stay readable.
  void clear();

  /// Registers `file`, and returns its path, which is `get_directory()` followed by `name`. Throws
  /// Error if `file` has no array, or if `name` is in use.
  std::string add_file(const std::string& name, ArrayFile file);
  /// Returns the virtual directory of this set, which ends in a slash.
  const std::string& get_directory() const { return directory_; }

private:
  std::string directory_;
};

/// One entry of an InMemoryFileSet.
struct InMemoryFile {
  std::string name; ///< Relative to its set's directory, so it is the same in every run.
  ArrayFile file;
};

/// Returns the file that an InMemoryFileSet has registered under `path`, or null.
std::shared_ptr<const InMemoryFile> find_in_memory_file(const std::filesystem::path& path);

/// Returns a source of the `size` bytes at `data`, which `owner` keeps alive. If the memory is
/// unmapped nevertheless, a read throws Error.
ByteSource make_borrowed_source(const void* data, std::size_t size,
                                std::shared_ptr<const void> owner);

} // namespace strata
