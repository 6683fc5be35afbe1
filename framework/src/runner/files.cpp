#include "runner/files.hpp"

#include <strata/core/error.hpp>

#include <fmt/format.h>

#include <array>
#include <fcntl.h>
#include <fstream>
#include <random>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace strata {
namespace {

namespace fs = std::filesystem;

bool is_at(int descriptor, const fs::path& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(descriptor, &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

} // namespace

std::optional<std::string> read_file(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    return std::nullopt;
  }
  // A string that grew would be copied. The kernel's own files have no size.
  std::string bytes;
  std::error_code has_no_size;
  if (const std::uintmax_t size = fs::file_size(path, has_no_size); !has_no_size) {
    bytes.reserve(size);
  }
  std::array<char, BUFSIZ> block;
  while (file.read(block.data(), block.size()).gcount() > 0) {
    bytes.append(block.data(), file.gcount());
  }
  return bytes;
}

void write_file(const fs::path& path, std::string_view bytes, std::string_view more_bytes) {
  write_file_in_parts(path, [&](const Append& append) {
    append(bytes);
    append(more_bytes);
  });
}

void write_file_in_parts(const fs::path& path, const std::function<void(const Append&)>& write) {
  // Machines that share a cache can share process numbers too.
  thread_local const auto mark = std::random_device()();
  const fs::path aside = path.parent_path() / fmt::format(".{}-{:x}.part", getpid(), mark);
  std::error_code fault;
  if (path.has_parent_path()) {
    fs::create_directories(path.parent_path(), fault);
  }
  if (!fault) {
    std::ofstream file(aside, std::ios::binary);
    write([&](std::string_view bytes) { file << bytes; });
    file.close();
    if (!file) {
      fault.assign(errno != 0 ? errno : EIO, std::generic_category());
    }
  }
  if (!fault) {
    fs::rename(aside, path, fault);
  }
  if (fault) {
    std::error_code ignored;
    fs::remove(aside, ignored);
    throw Error(fmt::format("Cannot write {}: {}.", path.string(), fault.message()));
  }
}

FileLock::FileLock(fs::path path, Mode mode) : path_(std::move(path)) {
  constexpr mode_t for_everyone = 0666;
  const int operation = mode == Mode::wait ? LOCK_EX : LOCK_EX | LOCK_NB;
  while (descriptor_ < 0) {
    // NFS grants an exclusive lock only on a file that is open for writing.
    const int file = open(path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, for_everyone);
    if (file < 0) {
      return;
    }
    if (flock(file, operation) != 0) {
      const bool was_interrupted = errno == EINTR;
      close(file);
      if (!was_interrupted) {
        return;
      }
    } else if (is_at(file, path_)) {
      descriptor_ = file;
    } else {
      close(file); // Its last holder removed it while this one waited.
    }
  }
}

FileLock::~FileLock() {
  if (descriptor_ >= 0) {
    unlink(path_.c_str());
    close(descriptor_);
  }
}

} // namespace strata
