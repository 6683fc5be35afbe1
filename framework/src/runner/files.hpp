#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

namespace strata {

/// Empty if the file cannot be read.
std::optional<std::string> read_file(const std::filesystem::path& path);
/// Writes aside and renames into place, so that the file is whole or as it was. It makes the
/// folders on the way. Throws Error.
void write_file(const std::filesystem::path& path, std::string_view bytes,
                std::string_view more_bytes = {});
using Append = std::function<void(std::string_view bytes)>;
/// The same, for a file that is too large to hold.
void write_file_in_parts(const std::filesystem::path& path,
                         const std::function<void(const Append&)>& write);

/// An advisory lock, which ends with the process however that ends. It is on a file, since NFS
/// keeps a folder's lock to one host. The file is there only while the lock is held.
class FileLock {
public:
  enum class Mode { wait, give_up };

  /// It is not held if another has it and the mode is `give_up`, or if the file system has no
  /// locks.
  FileLock(std::filesystem::path path, Mode mode);
  FileLock(const FileLock&) = delete;
  ~FileLock();
  explicit operator bool() const { return descriptor_ >= 0; }

private:
  std::filesystem::path path_;
  int descriptor_ = -1;
};

} // namespace strata
