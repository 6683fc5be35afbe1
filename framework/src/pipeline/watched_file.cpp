#include "pipeline/watched_file.hpp"
#include "sdk/io/in_memory_files.hpp"

#include <strata/core/error.hpp>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <thread>

namespace strata {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

/// Linux stamps files by a clock that ticks at least 100 times a second. Some file systems keep
/// only whole seconds, or even ones.
constexpr nanoseconds fine_tick = 11ms;
constexpr nanoseconds coarse_tick = 2s;

std::int64_t in_nanoseconds(const timespec& time) {
  return (std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec)).count();
}

/// A second write within the tick of the first would leave the stamp as it is.
void wait_for_next_tick(nanoseconds changed) {
  const nanoseconds tick = changed % 1s == 0s ? coarse_tick : fine_tick;
  const nanoseconds age = std::chrono::system_clock::now().time_since_epoch() - changed;
  if (age >= 0s && age < tick) {
    std::this_thread::sleep_for(tick - age);
  }
}

} // namespace

WatchedFile::WatchedFile(std::filesystem::path path, bool may_be_absent)
    : path_(std::move(path)), stamp_(stamp()) {
  if (const auto in_memory_file = find_in_memory_file(path_)) {
    // With no cache, it need only differ from the plan's others.
    digest_ = Digest::of(in_memory_file->name);
    return;
  }
  if (may_be_absent && stamp_ == Stamp{}) {
    return;
  }
  wait_for_next_tick(nanoseconds(stamp_.changed));
  digest_ = Digest::of_file(path_);
}

WatchedFile::Stamp WatchedFile::stamp() const {
  struct stat link{};
  struct stat file{};
  // NFS asks its server for a file's state only when the file is opened.
  const int descriptor = open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) {
    return {};
  }
  const bool is_file = fstat(descriptor, &file) == 0 && S_ISREG(file.st_mode);
  close(descriptor);
  if (!is_file || lstat(path_.c_str(), &link) != 0) {
    return {};
  }
  return {.inode = file.st_ino,
          .size = file.st_size,
          .modified = in_nanoseconds(file.st_mtim),
          .changed = in_nanoseconds(file.st_ctim),
          .link_changed = in_nanoseconds(link.st_ctim)};
}

void WatchedFile::require_unchanged() const {
  if (stamp() != stamp_) {
    throw Error(ErrorCode::invalid_input,
                fmt::format("{} changed during the run. Run again once nothing writes to it.",
                            path_.string()),
                {{"file", path_.string()}});
  }
}

} // namespace strata
