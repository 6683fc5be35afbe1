#include "runner/cache.hpp"
#include "runner/files.hpp"

#include <strata/core/error.hpp>

#include <algorithm>

namespace strata {
namespace {

namespace fs = std::filesystem;

std::string header_of(const Digest& key, std::string_view payload) {
  return "strata cache 1 " + Digest::of(key.hex() + Digest::of(payload).hex()).hex() + '\n';
}

fs::path default_folder() {
  for (const auto& [variable, below] :
       {std::pair("STRATA_CACHE", ""), std::pair("XDG_CACHE_HOME", "strata"),
        std::pair("HOME", ".cache/strata")}) {
    if (const char* value = std::getenv(variable); value != nullptr && *value != '\0') {
      return fs::path(value) / below;
    }
  }
  throw Error(ErrorCode::missing_value,
              "There is no home folder for the cache. Give one with --cache.",
              {{"name", "--cache"}});
}

} // namespace

Cache::Cache(const std::string& folder)
    : folder_(fs::absolute(folder.empty() ? default_folder() : fs::path(folder))) {}

fs::path Cache::path_of(const Digest& key) const {
  const std::string hex = key.hex();
  return folder_ / "entries" / hex.substr(0, 2) / (hex + ".entry");
}

bool Cache::has(const Digest& key) const {
  std::error_code ignored;
  return !folder_.empty() && fs::exists(path_of(key), ignored);
}

std::uintmax_t Cache::size(const Digest& key) const {
  if (!has(key)) {
    return 0;
  }
  std::error_code fault;
  const std::uintmax_t bytes = fs::file_size(path_of(key), fault);
  return fault ? 0 : bytes;
}

std::optional<Entry> Cache::load(const Digest& key) const {
  if (!has(key)) {
    return std::nullopt;
  }
  const std::string bytes = read_file(path_of(key)).value_or("");
  const std::string_view payload = std::string_view(bytes).substr(bytes.find('\n') + 1);
  if (bytes.substr(0, bytes.size() - payload.size()) != header_of(key, payload)) {
    return std::nullopt;
  }
  std::error_code ignored; // The cache may be read-only.
  fs::last_write_time(path_of(key), fs::file_time_type::clock::now(), ignored);
  return decode_entry(payload);
}

void Cache::store(const Digest& key, double seconds, const Content& content) const {
  if (folder_.empty()) {
    return;
  }
  const std::string payload = encode_entry(seconds, content);
  write_file(path_of(key), header_of(key, payload), payload);
}

void Cache::remove(const Digest& key) const {
  std::error_code ignored;
  if (has(key)) {
    fs::remove(path_of(key), ignored);
  }
}

std::vector<Cache::Item> Cache::items() const {
  std::vector<Item> found;
  std::error_code ignored; // Another run may be renaming or pruning.
  for (const fs::path& below : {folder_ / "entries", jobs_folder()}) {
    for (const auto& file : fs::recursive_directory_iterator(below, ignored)) {
      const fs::path type = file.path().extension();
      const Item item{file, file.file_size(ignored), file.last_write_time(ignored)};
      if (!ignored && file.is_regular_file(ignored) &&
          (type == ".entry" || type == ".part" || below == jobs_folder())) {
        found.push_back(item);
      }
    }
  }
  std::ranges::sort(found, {}, &Item::last_used);
  return found;
}

} // namespace strata
