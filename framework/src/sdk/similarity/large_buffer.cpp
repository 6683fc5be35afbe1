#include "sdk/similarity/large_buffer.hpp"

#include "sdk/core/huge_pages.hpp"

#include <algorithm>
#include <mutex>
#include <new>
#include <vector>

namespace strata {
namespace {

constexpr std::size_t cache_line = 64;
constexpr std::size_t least_recycled_bytes = 1 << 17;

bool takes_huge_pages(std::size_t bytes) {
  return bytes >= 2 * huge_page;
}

std::align_val_t alignment_of(std::size_t bytes) {
  return std::align_val_t{takes_huge_pages(bytes) ? huge_page : cache_line};
}

struct Spare {
  void* data;
  std::size_t bytes;
};

struct Spares {
  std::mutex mutex;
  std::size_t users = 0;
  std::vector<Spare> buffers; ///< The oldest first.

  /// Frees the oldest, until that comes to so many bytes.
  void free(std::size_t bytes) {
    auto end = buffers.begin();
    for (std::size_t freed = 0; freed < bytes && end != buffers.end(); ++end) {
      operator delete(end->data, alignment_of(end->bytes));
      freed += end->bytes;
    }
    buffers.erase(buffers.begin(), end);
  }
};

Spares& spares() {
  static Spares all;
  return all;
}

} // namespace

BufferRecycling::BufferRecycling() {
  const std::scoped_lock lock(spares().mutex);
  ++spares().users;
}

BufferRecycling::~BufferRecycling() {
  const std::scoped_lock lock(spares().mutex);
  --spares().users;
  spares().free(~std::size_t{0});
}

void* take_buffer(std::size_t bytes) {
  if (bytes >= least_recycled_bytes) {
    const std::scoped_lock lock(spares().mutex);
    std::vector<Spare>& buffers = spares().buffers;
    const auto found = std::ranges::find_last(buffers, bytes, &Spare::bytes).begin();
    if (found != buffers.end()) {
      void* data = found->data;
      buffers.erase(found);
      return data;
    }
    spares().free(bytes); // So spares never add to the most that is in use at once.
  }
  void* data = operator new(bytes, alignment_of(bytes));
  if (takes_huge_pages(bytes)) {
    prefer_huge_pages(data, bytes);
  }
  return data;
}

void ReturnBuffer::operator()(void* data) const {
  if (bytes >= least_recycled_bytes) {
    const std::scoped_lock lock(spares().mutex);
    if (spares().users > 0) {
      spares().buffers.push_back({data, bytes});
      return;
    }
  }
  operator delete(data, alignment_of(bytes));
}

} // namespace strata
