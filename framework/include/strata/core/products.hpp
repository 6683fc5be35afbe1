#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace strata {

/// Memory that starts on a cache line, as tiles and the products below want it.
template <class T> struct AlignedAllocator {
  using value_type = T;
  static constexpr std::align_val_t alignment{64};

  AlignedAllocator() = default;
  template <class Other> explicit AlignedAllocator(const AlignedAllocator<Other>& /*other*/) {}
  T* allocate(std::size_t size) {
    return static_cast<T*>(operator new(size * sizeof(T), alignment));
  }
  void deallocate(T* data, std::size_t /*size*/) { operator delete(data, alignment); }
  bool operator==(const AlignedAllocator&) const = default;
};
template <class T> using AlignedVector = std::vector<T, AlignedAllocator<T>>;

/// `rows` rows, `pitch` apart.
template <class T> struct Rows {
  T* data;
  std::size_t rows, pitch;
};

/// A matrix of either orientation: entry (i, k) is at data[i * row_step + k * column_step].
template <class T> struct Strided {
  const T* data;
  std::size_t row_step, column_step;
};

// Matrix products with points in the SIMD lanes. `columns` is a multiple of `point_multiple`.

/// c = a · b, or with `adds`, c += a · b.
template <class T>
void multiply(Strided<T> a, Rows<const T> b, Rows<T> c, std::size_t columns, bool adds = false);

/// c += a · bᵀ, where c has a row for each row of a.
template <class T>
void add_row_products(Rows<const T> a, Rows<const T> b, Rows<T> c, std::size_t columns);

/// c += a · aᵀ, at about half the cost. Only the entries up to the diagonal of each row are sure.
template <class T> void add_own_products(Rows<const T> a, Rows<T> c, std::size_t columns);

} // namespace strata
