#pragma once

#include <cstddef>
#include <memory>

namespace strata {

/// While one of these lives, large buffers that are freed are kept for the next of their size.
/// Fetching new pages from the system can take as long as filling them.
class BufferRecycling {
public:
  BufferRecycling();
  BufferRecycling(const BufferRecycling&) = delete;
  ~BufferRecycling();
};

struct ReturnBuffer {
  std::size_t bytes;
  void operator()(void* data) const;
};
void* take_buffer(std::size_t bytes);

/// Numbers that are not initialised, and start on a cache line.
template <class T> class LargeBuffer {
public:
  explicit LargeBuffer(std::size_t size)
      : data_(static_cast<T*>(take_buffer(size * sizeof(T))), {size * sizeof(T)}) {}

  T* data() { return data_.get(); }
  const T* data() const { return data_.get(); }

private:
  std::unique_ptr<T, ReturnBuffer> data_;
};

} // namespace strata
