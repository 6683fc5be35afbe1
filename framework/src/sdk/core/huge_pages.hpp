#pragma once

#include <strata/core/products.hpp>

#include <sys/mman.h>

#include <memory>

namespace strata {

inline constexpr std::size_t huge_page = std::size_t{2} << 20;

/// For memory that is read out of order, where small pages would miss the TLB at nearly every step.
/// It must not have been touched yet.
inline void prefer_huge_pages(void* start, std::size_t bytes) {
  if (std::align(huge_page, huge_page, start, bytes) != nullptr) {
    madvise(start, bytes, MADV_HUGEPAGE);
  }
}

template <class T> AlignedVector<T> zeros_on_huge_pages(std::size_t size) {
  AlignedVector<T> memory;
  memory.reserve(size);
  prefer_huge_pages(memory.data(), size * sizeof(T));
  memory.resize(size);
  return memory;
}

} // namespace strata
