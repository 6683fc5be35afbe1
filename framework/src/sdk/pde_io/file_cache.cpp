#include "sdk/pde_io/file_cache.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <mutex>
#include <ranges>

#include <sys/stat.h>

namespace strata {

std::shared_ptr<const void> read_cached(const std::filesystem::path& file,
                                        const std::string& options,
                                        const std::function<std::shared_ptr<const void>()>& read) {
  struct stat status{};
  if (stat(file.c_str(), &status) != 0) {
    return read(); // It is an array in memory, or `read` reports the error.
  }
  const std::string key =
      fmt::format("{:?} {} {} {} {} {}", file.string(), status.st_ino, status.st_size,
                  status.st_ctim.tv_sec, status.st_ctim.tv_nsec, options);
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<const void>> cache;
  const std::lock_guard lock(mutex);
  std::shared_ptr<const void> contents = cache[key].lock();
  if (!contents) {
    std::erase_if(cache, [](const auto& entry) { return entry.second.expired(); });
    contents = read();
    cache[key] = contents;
  }
  return contents;
}

std::string format_read_options(const Equations& equations, const TableFormat& format,
                                const RowSelection& selection) {
  Equations domain_only;
  domain_only.domain = equations.domain;
  const auto encode = [](const auto& option) { return option ? static_cast<int>(*option) : -1; };
  return fmt::format("{} {} {} {} {} {} {} {} {} {}", domain_only.statement().value_or(0),
                     names_of(equations.domain.get_coordinates()),
                     std::views::transform(equations.unknowns, &Equations::Unknown::name),
                     equations.solved_unknowns(), encode(format.header), encode(format.separator),
                     encode(format.decimal), encode(format.index), format.index_names, selection);
}

} // namespace strata
