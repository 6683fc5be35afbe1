#include "sdk/io/in_memory_files.hpp"
#include "sdk/io/formats.hpp"

#include <fmt/format.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <mutex>

namespace strata {
namespace {

std::mutex registry_mutex;
std::map<std::string, std::shared_ptr<const InMemoryFile>> registered_files; ///< By path.

/// Copies `count` bytes from `source` to `destination`, and throws Error if a page is unmapped. It
/// uses `process_vm_readv`, which reports an unmapped page where memcpy would crash. If that call
/// fails with an error other than EFAULT, it falls back to memcpy without the check.
void copy_mapped_memory(const char* source, std::size_t count, char* destination) {
  while (count > 0) {
    const iovec source_range{const_cast<char*>(source), count};
    const iovec destination_range{destination, count};
    const ssize_t copied_count =
        process_vm_readv(getpid(), &destination_range, 1, &source_range, 1, 0);
    if (copied_count < 0 && errno != EFAULT) {
      std::memcpy(destination, source, count); // A sandbox forbids the call.
      return;
    }
    if (copied_count <= 0) {
      throw Error(ErrorCode::unreadable_file,
                  "An array's memory was freed while it was being read.");
    }
    source += copied_count;
    destination += copied_count;
    count -= copied_count;
  }
}

} // namespace

InMemoryFileSet::InMemoryFileSet() {
  static std::atomic<std::size_t> set_count = 0;
  directory_ = fmt::format("/<memory {}>/", ++set_count);
}

void InMemoryFileSet::clear() {
  // The files are destroyed after the unlock, since an array's owner may acquire its own lock.
  std::vector<std::shared_ptr<const InMemoryFile>> removed_files;
  const std::lock_guard lock(registry_mutex);
  for (auto it = registered_files.lower_bound(directory_);
       it != registered_files.end() && it->first.starts_with(directory_);
       it = registered_files.erase(it)) {
    removed_files.push_back(std::move(it->second));
  }
}

std::string InMemoryFileSet::add_file(const std::string& name, ArrayFile file) {
  if (file.arrays.empty()) {
    throw Error(ErrorCode::missing_value, fmt::format("`{}` holds no array.", name),
                {{"name", name}});
  }
  const auto entry = std::make_shared<const InMemoryFile>(name, std::move(file));
  const std::lock_guard lock(registry_mutex);
  if (!registered_files.emplace(directory_ + name, entry).second) {
    throw Error(ErrorCode::duplicate_name,
                fmt::format("Two sets of arrays are both called '{}'.", name), {{"name", name}});
  }
  return directory_ + name;
}

std::shared_ptr<const InMemoryFile> find_in_memory_file(const std::filesystem::path& path) {
  const std::lock_guard lock(registry_mutex);
  const auto it = registered_files.find(path.string());
  return it == registered_files.end() ? nullptr : it->second;
}

ByteSource make_borrowed_source(const void* data, std::size_t size,
                                std::shared_ptr<const void> owner) {
  const auto read = [data, size, owner = std::move(owner)](std::size_t offset, std::size_t count,
                                                           char* destination) {
    if (offset + count > size) {
      throw make_read_range_error(offset, count, size);
    }
    copy_mapped_memory(static_cast<const char*>(data) + offset, count, destination);
  };
  return {.size = size, .open_reader = [read] { return ByteSource::Reader(read); }};
}

} // namespace strata
