// Sums and products of jets, point by point.
#include "sdk/core/kernel/targets.hpp"
#include "sdk/networks/kernel/jets.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sdk/networks/kernel/arithmetic.cpp"
#include <hwy/foreach_target.h>

#include "sdk/core/kernel/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strata::kernel::HWY_NAMESPACE {

template <class T> void ScaleJets(const Scale<T>& job) {
  const auto weight = hn::Set(Tag<T>(), job.weight);
  const size_t columns = job.to.columns();
  const bool adds = job.adds;
  for (size_t row = 0; row < job.to.rows; ++row) {
    const T* from = job.from.at(row);
    T* to = job.to.at(row);
    for (size_t k = 0; k < columns; k += lanes<T>) {
      Put(to + k, adds ? hn::MulAdd(weight, Get(from + k), Get(to + k)) : weight * Get(from + k));
    }
  }
}

template <class T> void MultiplyJets(const JetProduct<T>& job) {
  const size_t points = job.result.points;
  for (size_t row = 0; row < job.result.rows; ++row) {
    std::fill_n(job.result.at(row), job.result.columns(), T{0});
    for (const auto& term : job.channels.product_rule()) {
      const auto weight = Constant<Vector<T>>(term.weight);
      const T* a = job.a.at(row, job.reverse ? term.channel : term.left);
      const T* b = job.b.at(row, term.right);
      T* result = job.result.at(row, job.reverse ? term.left : term.channel);
      for (size_t p = 0; p < points; p += lanes<T>) {
        Put(result + p, hn::MulAdd(weight * Get(a + p), Get(b + p), Get(result + p)));
      }
    }
  }
}

template <class T> void GradientsByPoint(const PointGradients<T>& job) {
  const Tile<T> input = job.input;
  const size_t columns = input.columns();
  for (size_t unit = 0; unit < job.adjoint.rows; ++unit) {
    const T* adjoint = job.adjoint.at(unit);
    for (size_t i = 0; i < input.rows; ++i) {
      T* result = job.result.at(unit * input.rows + i);
      for (size_t p = 0; p < input.points; p += lanes<T>) {
        auto sum = Constant<Vector<T>>(0);
        for (size_t k = p; k < columns; k += input.points) {
          sum = hn::MulAdd(Get(adjoint + k), Get(input.at(i) + k), sum);
        }
        hn::StoreU(sum, Tag<T>(), result + p);
      }
    }
    std::copy_n(adjoint, input.points, job.result.at(job.adjoint.rows * input.rows + unit));
  }
}

template <class T>
HWY_INLINE void PoolSquare(const MaxPool<T>& job, size_t corner, size_t result, size_t p) {
  const std::array<size_t, 4> rows{corner, corner + 1, corner + job.shape.width,
                                   corner + job.shape.width + 1};
  Vector<T> values[4];
  STRATA_UNROLL for (size_t i = 0; i < 4; ++i) {
    values[i] = Get(job.images.at(rows[i]) + p);
  }
  const auto largest = hn::Max(hn::Max(values[0], values[1]), hn::Max(values[2], values[3]));
  if (!job.adjoint) {
    return Put(job.pooled.at(result) + p, largest);
  }
  auto left = Get(job.pooled.at(result) + p);
  STRATA_UNROLL for (size_t i = 0; i < 4; ++i) {
    Put(job.adjoint.at(rows[i]) + p, hn::IfThenElseZero(values[i] == largest, left));
    left = hn::IfThenZeroElse(values[i] == largest, left);
  }
}

template <class T> void PoolImages(const MaxPool<T>& given) {
  const MaxPool<T> job = given;
  const auto [features, height, width] = job.shape;
  if (job.adjoint && (height % 2 == 1 || width % 2 == 1)) {
    std::fill_n(job.adjoint.data, job.adjoint.rows * job.adjoint.pitch, T{0});
  }
  for (size_t feature = 0, result = 0; feature < features; ++feature) {
    for (size_t y = 0; y + 1 < height; y += 2) {
      for (size_t x = 0; x + 1 < width; x += 2, ++result) {
        for (size_t p = 0; p < job.images.points; p += lanes<T>) {
          PoolSquare(job, (feature * height + y) * width + x, result, p);
        }
      }
    }
  }
}

STRATA_KERNEL_INSTANCES(PoolImages, MaxPool);
STRATA_KERNEL_INSTANCES(ScaleJets, Scale);
STRATA_KERNEL_INSTANCES(MultiplyJets, JetProduct);
STRATA_KERNEL_INSTANCES(GradientsByPoint, PointGradients);

} // namespace strata::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strata::kernel {
STRATA_KERNEL_DISPATCH(run, PoolImages, MaxPool);
STRATA_KERNEL_DISPATCH(run, ScaleJets, Scale);
STRATA_KERNEL_DISPATCH(run, MultiplyJets, JetProduct);
STRATA_KERNEL_DISPATCH(run, GradientsByPoint, PointGradients);
} // namespace strata::kernel
#endif
