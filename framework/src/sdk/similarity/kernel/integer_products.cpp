#include "sdk/similarity/kernel/integer_products.hpp"
#include "sdk/core/kernel/targets.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sdk/similarity/kernel/integer_products.cpp"
#include <hwy/foreach_target.h>

#include "sdk/core/kernel/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strata::kernel::HWY_NAMESPACE {

using Integers = Vector<std::int32_t>;
constexpr size_t tile_vectors = std::min<size_t>(2, tile_points / lanes<float>);

/// In each lane, the sum of the two products of its halves.
HWY_INLINE Integers PairProducts(Integers a, Integers b) {
#if HWY_TARGET == HWY_SCALAR
  const auto low = [](Integers pair) { return hn::ShiftRight<16>(hn::ShiftLeft<16>(pair)); };
  return low(a) * low(b) + hn::ShiftRight<16>(a) * hn::ShiftRight<16>(b);
#else
  const Tag<std::int32_t> d;
  const Tag<std::int16_t> halves;
  Integers rest = hn::Zero(d);
  const Integers sums = hn::ReorderWidenMulAccumulate(d, hn::BitCast(halves, a),
                                                      hn::BitCast(halves, b), hn::Zero(d), rest);
  return hn::RearrangeToOddPlusEven(sums, rest);
#endif
}

template <size_t Height>
HWY_NOINLINE void MultiplyTileRows(const TileProduct& job, size_t row, size_t column) {
  const Tag<std::int32_t> d;
  const Tag<float> floats;
  Integers sums[Height][tile_vectors];
  STRATA_UNROLL for (size_t i = 0; i < Height; ++i) {
    STRATA_UNROLL for (size_t j = 0; j < tile_vectors; ++j) {
      sums[i][j] = hn::Zero(d);
    }
  }
  const std::int32_t* a = job.a.pairs + row;
  const std::int32_t* b = job.b.pairs + column;
  const std::int32_t* const end = b + job.pairs * tile_points;
  do {
    Integers factors[tile_vectors];
    STRATA_UNROLL for (size_t j = 0; j < tile_vectors; ++j) {
      factors[j] = Get(b + j * lanes<float>);
    }
    STRATA_UNROLL for (size_t i = 0; i < Height; ++i) {
      const Integers weight = hn::Set(d, a[i]);
      STRATA_UNROLL for (size_t j = 0; j < tile_vectors; ++j) {
        sums[i][j] = hn::Add(sums[i][j], PairProducts(weight, factors[j]));
      }
    }
    a += tile_points;
    b += tile_points;
  } while (b != end);
  STRATA_UNROLL for (size_t i = 0; i < Height; ++i) {
    STRATA_UNROLL for (size_t j = 0; j < tile_vectors; ++j) {
      const size_t place = column + j * lanes<float>;
      float* to = job.c + (row + i) * job.pitch + place;
      const auto steps = hn::Set(floats, job.a.steps[row + i]) * Get(job.b.steps + place);
      const auto before = job.adds ? hn::LoadU(floats, to) : hn::Zero(floats);
      hn::StoreU(hn::MulAdd(hn::ConvertTo(floats, sums[i][j]), steps, before), floats, to);
    }
  }
}

// Six rows of sums are as many as stay in 16 registers.
void MultiplyTiles(const TileProduct& job) {
  static_assert(tile_points == 6 + 5 + 5);
  for (size_t column = 0; column < tile_points; column += tile_vectors * lanes<float>) {
    MultiplyTileRows<6>(job, 0, column);
    MultiplyTileRows<5>(job, 6, column);
    MultiplyTileRows<5>(job, 6 + 5, column);
  }
}

} // namespace strata::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strata::kernel {
HWY_EXPORT(MultiplyTiles);
void multiply_tiles(const TileProduct& job) {
  HWY_DYNAMIC_DISPATCH(MultiplyTiles)(job);
}
} // namespace strata::kernel
#endif
