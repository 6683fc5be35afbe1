#pragma once

#include "plugin/digest.hpp"

#include <optional>

namespace strata {

/// A file whose bytes are part of tasks' keys. Plugins read it later, perhaps many times, so the
/// keys are true only for as long as nothing writes to it.
class WatchedFile {
public:
  /// Hashes the file. Throws Error if it cannot be read, unless it `may_be_absent`.
  WatchedFile(std::filesystem::path path, bool may_be_absent);

  const std::filesystem::path& path() const { return path_; }
  /// Empty if the file is absent.
  const std::optional<Digest>& digest() const { return digest_; }
  /// Throws Error if the file was written or replaced since it was hashed. Hashing it again would
  /// not do: the old bytes may be back, after a task has read others.
  void require_unchanged() const;

private:
  /// What the file system knows of a file. No program can set its status-change time back.
  struct Stamp {
    std::uint64_t inode = 0;
    std::int64_t size = 0;
    std::int64_t modified = 0, changed = 0, link_changed = 0; ///< In nanoseconds.

    bool operator==(const Stamp&) const = default;
  };

  Stamp stamp() const;

  std::filesystem::path path_;
  Stamp stamp_;
  std::optional<Digest> digest_;
};

} // namespace strata
