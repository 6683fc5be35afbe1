// Elementary functions on vectors. Highway includes this once for each target.
#if defined(STRATA_KERNEL_MATH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STRATA_KERNEL_MATH_INL
#undef STRATA_KERNEL_MATH_INL
#else
#define STRATA_KERNEL_MATH_INL
#endif

#include "sdk/core/kernel/targets.hpp"

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <array>
#include <cmath>
#include <limits>

HWY_BEFORE_NAMESPACE();
namespace strata::kernel::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;
using std::size_t;

template <class T> using Tag = hn::ScalableTag<T>;
template <class T> using Vector = hn::Vec<Tag<T>>;
template <class T> constexpr size_t lanes = hn::MaxLanes(Tag<T>());

template <class V> HWY_INLINE V Constant(double value) {
  return hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(value));
}

template <class T> HWY_INLINE Vector<T> Get(const T* from) {
  return hn::Load(Tag<T>(), from);
}

template <class T> HWY_INLINE void Put(T* to, Vector<T> value) {
  hn::Store(value, Tag<T>(), to);
}

/// For the functions that Highway lacks, or has for a part of their domain only.
template <class V> HWY_INLINE V EachLane(V x, double (*function)(double)) {
  using T = hn::TFromV<V>;
  HWY_ALIGN T values[lanes<T>];
  Put(values, x);
  for (T& value : values) {
    value = static_cast<T>(function(value));
  }
  return Get(values);
}

/// x held within ±`limit`. NaN stays NaN, which Min and Max give only on x86, and in this order.
template <class V> HWY_INLINE V Clamp(V x, V limit) {
#if HWY_ARCH_X86 && HWY_TARGET < HWY_EMU128
  return hn::Min(limit, hn::Max(hn::Neg(limit), x));
#else
  return hn::IfThenElse(hn::Abs(x) > limit, hn::CopySign(limit, x), x);
#endif
}

template <class V> HWY_INLINE V Tanh(V x) {
  if constexpr (sizeof(hn::TFromV<V>) == sizeof(float)) {
    // x·P(x²)/Q(x²), fitted for the least worst relative error on [0, 8], which is 7e-9. Rounding
    // makes it 3e-7, and beyond 8 tanh is as close to 1. It is far cheaper than the library's.
    constexpr std::array top{1.0, 0.134467948, 3.57431266e-3, 2.19391132e-5, 1.52924452e-8};
    constexpr std::array bottom{1.0, 0.467801241, 2.61748013e-2, 3.41571752e-4, 8.54768805e-7};
    x = Clamp(x, Constant<V>(8));
    const V square = x * x;
    V p = Constant<V>(top[4]);
    V q = Constant<V>(bottom[4]);
    STRATA_UNROLL for (size_t k = 1; k <= 4; ++k) {
      p = hn::MulAdd(p, square, Constant<V>(top[4 - k]));
      q = hn::MulAdd(q, square, Constant<V>(bottom[4 - k]));
    }
    return x * p / q;
  } else {
    return hn::Tanh(hn::DFromV<V>(), x);
  }
}

/// Unlike the library's it overflows and keeps NaN. It gives 0 where the result would be close to
/// subnormal, since arithmetic on those is very slow on some processors.
template <class V> HWY_INLINE V Exp(V x) {
  constexpr double reach = sizeof(hn::TFromV<V>) == sizeof(float) ? 80 : 700;
  const hn::DFromV<V> d;
  if (!hn::AllTrue(d, x < Constant<V>(reach))) {
    return EachLane(x, std::exp);
  }
  const V least = Constant<V>(-reach);
  return hn::IfThenElseZero(x > least, hn::Exp(d, hn::Max(x, least)));
}

template <class V> HWY_INLINE bool IsModerateAngle(V x) {
  return hn::AllTrue(hn::DFromV<V>(), hn::Abs(x) < Constant<V>(30000));
}

template <class V> HWY_INLINE V Sin(V x) {
  return IsModerateAngle(x) ? hn::Sin(hn::DFromV<V>(), x) : EachLane(x, std::sin);
}

template <class V> HWY_INLINE V Cos(V x) {
  return IsModerateAngle(x) ? hn::Cos(hn::DFromV<V>(), x) : EachLane(x, std::cos);
}

} // namespace strata::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
