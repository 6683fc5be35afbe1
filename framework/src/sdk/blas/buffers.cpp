// Limits the threads in OpenBLAS to its number of work buffers. Past that, version 0.3.21 frees the
// wrong buffer, so that two threads then share one.
#include <cblas.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <semaphore>

extern "C" {
void* __real_blas_memory_alloc(int position);
void __real_blas_memory_free(void* buffer);
}

namespace {

/// OpenBLAS has two buffers for each thread that it was built for, and at least 50.
long count_buffers() {
  constexpr const char* key = "MAX_THREADS=";
  const char* setting = std::strstr(openblas_get_config(), key);
  const long max_threads =
      setting == nullptr ? 1 : std::strtol(setting + std::strlen(key), nullptr, 10);
  return std::max(50L, 2 * max_threads);
}

std::counting_semaphore<>& get_permits() {
  constexpr long nested_buffer_reserve = 8;
  static std::counting_semaphore<> permits(count_buffers() - nested_buffer_reserve);
  return permits;
}

/// A thread that holds a buffer must not wait for another, which could deadlock.
thread_local int held_buffer_count = 0;

} // namespace

extern "C" void* __wrap_blas_memory_alloc(int position) {
  if (held_buffer_count++ == 0) {
    get_permits().acquire();
  }
  return __real_blas_memory_alloc(position);
}

extern "C" void __wrap_blas_memory_free(void* buffer) {
  __real_blas_memory_free(buffer);
  if (--held_buffer_count == 0) {
    get_permits().release();
  }
}
