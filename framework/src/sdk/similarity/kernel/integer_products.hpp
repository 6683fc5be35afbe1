#pragma once

#include <cstddef>
#include <cstdint>

namespace strata::kernel {

inline constexpr std::size_t tile_points = 16;

struct IntegerTile {
  const std::int32_t* pairs; ///< Rows of `tile_points`. Each entry is two 16-bit integers.
  const float* steps;        ///< What 1 stands for at each point.
};

/// c = aᵀ · b, or with `adds`, c += aᵀ · b. No sum of the integers' products may overflow.
struct TileProduct {
  IntegerTile a, b;
  std::size_t pairs;
  float* c;
  std::size_t pitch;
  bool adds;
};

void multiply_tiles(const TileProduct& job);

} // namespace strata::kernel
