// The core's limit: multiply-adds on registers, with enough sums in flight to fill its pipes.
#include "sdk/core/kernel/targets.hpp"
#include "sdk/core/thread_pool.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "peak.cpp"
#include <hwy/foreach_target.h>

#include "sdk/core/kernel/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strata::kernel::HWY_NAMESPACE {

double MultiplyAdd(float seed, float* sink) {
  using V = Vector<float>;
  constexpr int rounds = 20'000'000;
  constexpr int count = 12;
  V sums[count];
  STRATA_UNROLL for (int i = 0; i < count; ++i) {
    sums[i] = Constant<V>(seed * static_cast<float>(i));
  }
  for (int round = 0; round < rounds; ++round) {
    STRATA_UNROLL for (V& sum : sums) {
      sum = hn::MulAdd(sum, Constant<V>(-0.99993), Constant<V>(seed));
    }
  }
  STRATA_UNROLL for (const V& sum : sums) {
    *sink += hn::GetLane(sum);
  }
  return 2.0 * rounds * count * lanes<float>;
}

} // namespace strata::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strata::kernel {

HWY_EXPORT(MultiplyAdd);

double peak_flops() {
  double best = 0;
  float sink = 0;
  for (int trial = 0; trial < 5; ++trial) {
    double flops = 0;
    const double seconds =
        ThreadPool::timed([&] { flops = HWY_DYNAMIC_DISPATCH(MultiplyAdd)(0.37F, &sink); });
    best = std::max(best, flops / seconds);
  }
  return best;
}

} // namespace strata::kernel
#endif
