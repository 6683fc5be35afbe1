// The matrix products of the forward and backward passes, where nearly all training time goes.
#include "sdk/core/kernel/product_jobs.hpp"
#include "sdk/core/kernel/targets.hpp"

#include <strata/core/error.hpp>
#include <strata/core/simd.hpp>

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sdk/core/kernel/products.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>

#include "sdk/core/kernel/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strata::kernel::HWY_NAMESPACE {

// A block of results stays in registers: 24 of AVX-512's 32, or 12 of the others' 16.
constexpr bool many_registers = HWY_TARGET == HWY_AVX3;
constexpr size_t most_vectors = many_registers ? 4 : 2;
constexpr size_t most_rows(size_t vectors) {
  return many_registers && vectors < 4 ? 8 : 6;
}

/// Cuts `total` into the fewest parts of at most `Most`, as equal as can be: 20 is 5+5+5+5 and not
/// 6+6+6+2, whose last block would be too small to keep the processor busy.
template <size_t Most> struct EvenParts {
  explicit EvenParts(size_t total)
      : parts((total + Most - 1) / Most), small(parts == 0 ? 0 : total / parts),
        larger(total - small * parts) {}
  size_t operator[](size_t part) const { return small + (part < larger ? 1 : 0); }
  size_t parts, small, larger;
};

/// A rectangle of c, as `blocks` blocks down and `panels` across.
struct Patch {
  size_t row, blocks, column, panels;
};

/// One term of the sums in a block of `Height` rows × `Width` vectors. The first sets them.
template <bool IsFirst, size_t Height, size_t Width, class T>
HWY_INLINE void AddTerm(const T* a, size_t row_step, const T* b, Vector<T> (&sums)[Height][Width]) {
  const Tag<T> d;
  Vector<T> factors[Width];
  STRATA_UNROLL for (size_t j = 0; j < Width; ++j) {
    factors[j] = hn::LoadU(d, b + j * lanes<T>);
  }
  STRATA_UNROLL for (size_t i = 0; i < Height; ++i) {
    const auto weight = hn::Set(d, a[i * row_step]);
    STRATA_UNROLL for (size_t j = 0; j < Width; ++j) {
      sums[i][j] = IsFirst ? weight * factors[j] : hn::MulAdd(weight, factors[j], sums[i][j]);
    }
  }
}

template <bool Adds, size_t Height, size_t Width, class T>
HWY_INLINE void StoreBlock(const Vector<T> (&sums)[Height][Width], T* c, size_t pitch) {
  const Tag<T> d;
  STRATA_UNROLL for (size_t i = 0; i < Height; ++i, c += pitch) {
    STRATA_UNROLL for (size_t j = 0; j < Width; ++j) {
      T* to = c + j * lanes<T>;
      hn::StoreU(Adds ? sums[i][j] + hn::LoadU(d, to) : sums[i][j], d, to);
    }
  }
}

/// It goes down each panel, so that b's part of that stays in the nearest cache. A narrow layer's
/// block takes a few dozen cycles, so there is no time for a call between two.
template <size_t Height, size_t Width, class T>
HWY_NOINLINE void MultiplyBlocks(const Product<T>& given, Patch patch) {
  const Product<T> job = given;
  for (size_t column = patch.column; patch.panels > 0; --patch.panels, column += Width * lanes<T>) {
    const T* block_a = job.a.data + patch.row * job.a.row_step;
    T* c = job.c.data + patch.row * job.c.pitch + column;
    for (size_t block = 0; block < patch.blocks; ++block) {
      Vector<T> sums[Height][Width];
      const T* a = block_a;
      const T* b = job.b.data + column;
      AddTerm<true>(a, job.a.row_step, b, sums);
      for (size_t left = job.b.rows - 1; left > 0; --left) {
        a += job.a.column_step;
        b += job.b.pitch;
        AddTerm<false>(a, job.a.row_step, b, sums);
      }
      if (job.adds) {
        StoreBlock<true>(sums, c, job.c.pitch);
      } else {
        StoreBlock<false>(sums, c, job.c.pitch);
      }
      block_a += Height * job.a.row_step;
      c += Height * job.c.pitch;
    }
  }
}

template <size_t Height, size_t Width, class T>
HWY_INLINE void MultiplyRows(const Product<T>& job, size_t height, const Patch& patch) {
  if (height == Height) {
    MultiplyBlocks<Height, Width>(job, patch);
  } else if constexpr (Height > 1) {
    MultiplyRows<Height - 1, Width>(job, height, patch);
  }
}

/// All rows of c, in `panels` panels of `width` vectors.
template <size_t Width, class T>
HWY_INLINE void MultiplyPanels(const Product<T>& job, size_t width, size_t column, size_t panels) {
  if (width == Width) {
    constexpr size_t most = most_rows(Width);
    const EvenParts<most> rows(job.c.rows);
    if (rows.larger > 0) {
      MultiplyRows<most, Width>(job, rows.small + 1, {0, rows.larger, column, panels});
    }
    MultiplyRows<most, Width>(
        job, rows.small,
        {rows.larger * (rows.small + 1), rows.parts - rows.larger, column, panels});
  } else if constexpr (Width > 1) {
    MultiplyPanels<Width - 1>(job, width, column, panels);
  }
}

template <class T> void Multiply(const Product<T>& job) {
  // Blocks of two heights read b twice, so one call takes no more of it than stays in cache.
  constexpr size_t cached_bytes = 1 << 14;
  const size_t at_once = 1 + cached_bytes / (job.b.rows * most_vectors * sizeof(Vector<T>));
  const EvenParts<most_vectors> panels(job.columns / lanes<T>);
  for (size_t panel = 0, column = 0; panel < panels.parts;) {
    const size_t alike = (panel < panels.larger ? panels.larger : panels.parts) - panel;
    const size_t count = std::min(alike, at_once);
    MultiplyPanels<most_vectors>(job, panels[panel], column, count);
    column += count * panels[panel] * lanes<T>;
    panel += count;
  }
}

template <class T> constexpr int lane_bits = std::countr_zero(lanes<T>);

/// The even lanes of `low` and then of `high`, and likewise the odd ones.
template <class V> HWY_INLINE void Unzip(V low, V high, V& even, V& odd) {
#if HWY_TARGET == HWY_SCALAR
  even = low;
  odd = high;
#else
  even = hn::ConcatEven(hn::DFromV<V>(), high, low);
  odd = hn::ConcatOdd(hn::DFromV<V>(), high, low);
#endif
}

/// Transposes a square of lanes × lanes. Unzipping rotates the bits of an entry's index by one, so
/// log₂(lanes) rounds swap the row's bits with the column's.
template <class T>
HWY_INLINE void TransposeSquare(const T* from, size_t from_pitch, T* to, size_t to_pitch) {
  const Tag<T> d;
  constexpr size_t size = lanes<T>;
  Vector<T> rows[size];
  STRATA_UNROLL for (size_t i = 0; i < size; ++i) {
    rows[i] = hn::LoadU(d, from + i * from_pitch);
  }
  STRATA_UNROLL for (int round = 0; round < lane_bits<T>; ++round) {
    Vector<T> next[size];
    STRATA_UNROLL for (size_t i = 0; i < size / 2; ++i) {
      Unzip(rows[2 * i], rows[2 * i + 1], next[i], next[size / 2 + i]);
    }
    STRATA_UNROLL for (size_t i = 0; i < size; ++i) {
      rows[i] = next[i];
    }
  }
  STRATA_UNROLL for (size_t i = 0; i < size; ++i) {
    hn::Store(rows[i], d, to + i * to_pitch);
  }
}

/// c += a · bᵀ for b's first `vectors` × lanes rows, which a transposition puts into the lanes.
template <class T> void AddByTransposing(const RowProducts<T>& job, size_t vectors) {
  constexpr size_t most_columns = many_registers ? 128 : 256;
  HWY_ALIGN T turned[most_columns * most_vectors * lanes<T>];
  const EvenParts<most_vectors> panels(vectors);
  for (size_t first = 0; first < job.columns; first += most_columns) {
    const size_t columns = std::min(most_columns, job.columns - first);
    for (size_t panel = 0, row = 0; panel < panels.parts; row += panels[panel++] * lanes<T>) {
      const size_t pitch = panels[panel] * lanes<T>;
      for (size_t i = 0; i < pitch; i += lanes<T>) {
        for (size_t k = 0; k < columns; k += lanes<T>) {
          TransposeSquare(job.b.data + (row + i) * job.b.pitch + first + k, job.b.pitch,
                          turned + k * pitch + i, pitch);
        }
      }
      const size_t top = job.is_triangle ? row : 0;
      const Product<T> product{
          {job.a.data + top * job.a.pitch + first, job.a.pitch, 1},
          {turned, columns, pitch},
          {job.c.data + top * job.c.pitch + row, job.c.rows - top, job.c.pitch},
          pitch,
          true};
      MultiplyPanels<most_vectors>(product, panels[panel], 0, 1);
    }
  }
}

/// Writes the sum of each vector's lanes. Adding up unzipped pairs shares the shuffles among them.
template <size_t Count, class T> HWY_INLINE void SumEach(Vector<T> (&vectors)[Count], T* sums) {
  size_t count = Count;
  STRATA_UNROLL for (int round = 0; round < lane_bits<T>; ++round) {
    STRATA_UNROLL for (size_t i = 0; i < Count; i += 2) {
      if (i < count) {
        Vector<T> even;
        Vector<T> odd;
        Unzip(vectors[i], vectors[std::min(i + 1, count - 1)], even, odd);
        vectors[i / 2] = hn::Add(even, odd);
      }
    }
    count = (count + 1) / 2;
  }
  STRATA_UNROLL for (size_t i = 0; i < (Count + lanes<T> - 1) / lanes<T>; ++i) {
    hn::Store(vectors[i], Tag<T>(), sums + i * lanes<T>);
  }
}

constexpr size_t dot_rows = many_registers ? 5 : 3;
constexpr size_t dot_columns = 4;

/// A block of c as dot products along the points.
template <size_t Height, size_t Width, class T>
HWY_NOINLINE void AddDotBlock(const RowProducts<T>& job, size_t row, size_t column) {
  const Tag<T> d;
  Vector<T> sums[Height * Width];
  STRATA_UNROLL for (size_t i = 0; i < Height; ++i) {
    STRATA_UNROLL for (size_t j = 0; j < Width; ++j) {
      sums[i * Width + j] = hn::Zero(d);
    }
  }
  const size_t a_pitch = job.a.pitch;
  const size_t b_pitch = job.b.pitch;
  const T* a = job.a.data + row * a_pitch;
  const T* b = job.b.data + column * b_pitch;
  const T* const end = a + job.columns;
  do {
    Vector<T> left[Height];
    STRATA_UNROLL for (size_t i = 0; i < Height; ++i) {
      left[i] = hn::LoadU(d, a + i * a_pitch);
    }
    STRATA_UNROLL for (size_t j = 0; j < Width; ++j) {
      const auto right = hn::LoadU(d, b + j * b_pitch);
      STRATA_UNROLL for (size_t i = 0; i < Height; ++i) {
        sums[i * Width + j] = hn::MulAdd(left[i], right, sums[i * Width + j]);
      }
    }
    a += lanes<T>;
    b += lanes<T>;
  } while (a != end);
  HWY_ALIGN T totals[Height * Width + lanes<T>];
  SumEach(sums, totals);
  T* c = job.c.data + row * job.c.pitch + column;
  const hn::CappedTag<T, Width == 3 ? 1 : Width> part;
  STRATA_UNROLL for (size_t i = 0; i < Height; ++i, c += job.c.pitch) {
    STRATA_UNROLL for (size_t j = 0; j < Width; j += hn::MaxLanes(part)) {
      hn::StoreU(hn::Add(hn::LoadU(part, c + j), hn::LoadU(part, totals + i * Width + j)), part,
                 c + j);
    }
  }
}

template <size_t Height, size_t Width, class T>
HWY_INLINE void AddDots(const RowProducts<T>& job, size_t height, size_t width, size_t row,
                        size_t column) {
  if (height == Height && width == Width) {
    AddDotBlock<Height, Width>(job, row, column);
  } else if (height < Height) {
    if constexpr (Height > 1) {
      AddDots<Height - 1, Width>(job, height, width, row, column);
    }
  } else if constexpr (Width > 1) {
    AddDots<Height, Width - 1>(job, height, width, row, column);
  }
}

// Transposing pays once there are enough rows to share its cost. Narrow layers, and the rows that
// would not fill a vector, take dot products, which waste no lanes at any width.
template <class T> void AddRowProducts(const RowProducts<T>& job) {
  constexpr size_t least_rows = 48;
  const size_t vectors = std::min(job.a.rows, job.b.rows) < least_rows ? 0 : job.b.rows / lanes<T>;
  if (vectors > 0) {
    AddByTransposing(job, vectors);
  }
  const EvenParts<dot_rows> heights(job.a.rows);
  for (size_t block = 0, row = 0; block < heights.parts; row += heights[block++]) {
    const size_t end = job.is_triangle ? row + heights[block] : job.b.rows;
    for (size_t column = vectors * lanes<T>; column < end; column += dot_columns) {
      AddDots<dot_rows, dot_columns>(job, heights[block],
                                     std::min(dot_columns, job.b.rows - column), row, column);
    }
  }
}

STRATA_KERNEL_INSTANCES(Multiply, Product);
STRATA_KERNEL_INSTANCES(AddRowProducts, RowProducts);

const char* TargetName() {
  return hwy::TargetName(HWY_TARGET);
}

} // namespace strata::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strata::kernel {
STRATA_KERNEL_DISPATCH(run, Multiply, Product);
STRATA_KERNEL_DISPATCH(run, AddRowProducts, RowProducts);
HWY_EXPORT(TargetName);
const char* target_name() {
  return HWY_DYNAMIC_DISPATCH(TargetName)();
}
} // namespace strata::kernel

namespace strata {

void limit_simd(const std::string& target) {
  std::vector<std::string> names;
  for (const auto each : hwy::SupportedAndGeneratedTargets()) {
    if (names.emplace_back(hwy::TargetName(each)) == target) {
      return hwy::DisableTargets(each - 1); // Better targets have lower bits.
    }
  }
  throw Error("This processor has no SIMD target '" + target + "'. " + suggest(target, names));
}

std::string simd_target() {
  return kernel::target_name();
}

template <class T>
void multiply(Strided<T> a, Rows<const T> b, Rows<T> c, std::size_t columns, bool adds) {
  kernel::run(kernel::Product<T>{a, b, c, columns, adds});
}

template <class T>
void add_row_products(Rows<const T> a, Rows<const T> b, Rows<T> c, std::size_t columns) {
  kernel::run(kernel::RowProducts<T>{a, b, c, columns});
}

template <class T> void add_own_products(Rows<const T> a, Rows<T> c, std::size_t columns) {
  kernel::run(kernel::RowProducts<T>{a, a, c, columns, true});
}

template void add_own_products(Rows<const float>, Rows<float>, std::size_t);
template void add_own_products(Rows<const double>, Rows<double>, std::size_t);
template void multiply(Strided<float>, Rows<const float>, Rows<float>, std::size_t, bool);
template void multiply(Strided<double>, Rows<const double>, Rows<double>, std::size_t, bool);
template void add_row_products(Rows<const float>, Rows<const float>, Rows<float>, std::size_t);
template void add_row_products(Rows<const double>, Rows<const double>, Rows<double>, std::size_t);

} // namespace strata
#endif
