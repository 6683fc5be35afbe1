#include "runner/cache.hpp"
#include "cli/pipeline_options.hpp"

#include <fmt/format.h>

#include <cmath>

namespace strata::cli {
namespace {

int cache(const Arguments& arguments) {
  const double limit = arguments.size("prune", INFINITY);
  const Cache cache(arguments.text("cache"));
  const auto items = cache.items();
  std::uintmax_t bytes = 0;
  for (const auto& item : items) {
    bytes += item.bytes;
  }
  std::size_t removed = 0;
  for (; static_cast<double>(bytes) > limit; ++removed) {
    std::filesystem::remove(items[removed].path);
    bytes -= items[removed].bytes;
  }
  fmt::print("{}: {} entries, {:.1f} MiB{}\n", cache.folder().string(), items.size() - removed,
             static_cast<double>(bytes) / (1 << 20),
             arguments.has("prune") ? fmt::format(", after removing {}", removed) : "");
  return done;
}

} // namespace

Command cache_command() {
  return {"cache",
          "",
          "Show the cache's size, or prune it.",
          0,
          0,
          {cache_option,
           {"prune", "SIZE",
            "Remove the least recently used entries until it is this small. 0 empties it."}},
          cache};
}

} // namespace strata::cli
