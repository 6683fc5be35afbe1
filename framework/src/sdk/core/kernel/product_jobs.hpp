#pragma once

#include <strata/core/products.hpp>

namespace strata::kernel {

template <class T> struct Product {
  Strided<T> a;
  Rows<const T> b;
  Rows<T> c;
  std::size_t columns;
  bool adds = false;
};

template <class T> struct RowProducts {
  Rows<const T> a, b;
  Rows<T> c;
  std::size_t columns;
  bool is_triangle = false; ///< Blocks that lie wholly after the diagonal may be skipped.
};

} // namespace strata::kernel
