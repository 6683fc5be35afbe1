#pragma once

#include "plugin/digest.hpp"
#include "runner/entry.hpp"

namespace strata {

/// Tasks' contents by key. Entries are checksummed and appear whole, so runs can share a cache, and
/// a damaged entry is as good as a missing one.
class Cache {
public:
  struct Item {
    std::filesystem::path path;
    std::uintmax_t bytes;
    std::filesystem::file_time_type last_used;
  };

  /// Without a folder: STRATA_CACHE, or else strata/ in the user's cache folder.
  explicit Cache(const std::string& folder);
  /// One that keeps nothing.
  Cache() = default;

  bool has(const Digest& key) const;
  /// The bytes of its file, or 0 if there is none.
  std::uintmax_t size(const Digest& key) const;
  std::optional<Entry> load(const Digest& key) const;
  void store(const Digest& key, double seconds, const Content& content) const;
  void remove(const Digest& key) const;

  /// The key under which an unfinished task keeps its snapshot.
  static Digest snapshot_key(const Digest& key) { return Digest::of("snapshot " + key.hex()); }

  /// The files that strata wrote here, the least recently used first.
  std::vector<Item> items() const;
  const std::filesystem::path& folder() const { return folder_; }
  /// Where runs on a cluster keep their jobs' orders and logs.
  std::filesystem::path jobs_folder() const { return folder_ / "strata-jobs"; }

private:
  std::filesystem::path path_of(const Digest& key) const;

  std::filesystem::path folder_;
};

} // namespace strata
