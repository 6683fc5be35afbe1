#pragma once

#include <strata/networks/op.hpp>

// The SDK's vector kernels for ops on plain values, which have no derivative channels.
namespace strata {

/// values = max(values + the row's bias, 0).
template <class T> void rectify(const Tile<T>& values, const T* bias);
/// Zeroes the adjoint where the result was 0. Adds its rows' sums to `bias_gradient`, unless null.
template <class T>
void reverse_rectify(const Tile<T>& values, const Tile<T>& adjoint, T* bias_gradient);
/// to = from, or with `adds`, to += from.
template <class T> void copy_rows(const Tile<T>& from, const Tile<T>& to, bool adds);

/// The largest of each 2 × 2 square of images of this shape. An odd last row or column is left out.
template <class T> void max_pool(const Shape& shape, const Tile<T>& images, const Tile<T>& pooled);
template <class T>
void reverse_max_pool(const Shape& shape, const Tile<T>& images, const Tile<T>& given,
                      const Tile<T>& adjoint);

} // namespace strata
