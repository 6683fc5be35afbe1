// Activation functions on jets, forwards and backwards.
#include "sdk/core/kernel/targets.hpp"
#include "sdk/networks/kernel/jets.hpp"

#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sdk/networks/kernel/activation.cpp"
#include <hwy/foreach_target.h>

#include "sdk/core/kernel/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace strata::kernel::HWY_NAMESPACE {

// The fused path: tanh, with first derivatives and at most one channel L = Σ wᵢ ∂ᵢ². With
// a = tanh z and s = 1 − a², σ′ = s and σ″ = −2as, so
//   aᵢ = s·zᵢ,   La = s·(Lz − 2a·Σ wᵢzᵢ²).
// Differentiating those, and writing s·zᵢ as aᵢ again, leaves no z in the backward pass:
//   z̄ᵢ = s·āᵢ − 4a·wᵢaᵢ·L̄a,   L̄z = s·L̄a,   z̄ = s·ā − 2a·(Σ āᵢaᵢ + L̄a·La) − 2·L̄a·Σ wᵢaᵢ².
// So the layer works in place, and a tile needs half the cache.

template <size_t Firsts, bool Curved, class T> void FusedTanh(const Activate<T>& job) {
  using V = Vector<T>;
  const Tile<T> tile = job.a;
  V weights[Firsts + 1];
  STRATA_UNROLL for (size_t i = 0; i < Firsts; ++i) {
    weights[i] = Constant<V>(-2 * (*job.channels.diagonal())[i]);
  }
  for (size_t row = 0; row < tile.rows; ++row) {
    const V bias = hn::Set(Tag<T>(), job.bias[row]);
    for (T *at = tile.at(row), *end = at + tile.points; at != end; at += lanes<T>) {
      Put(at, Tanh(Get(at) + bias));
    }
  }
  // A loop of its own, since a short one lets the processor overlap more of tanh's long chain.
  if constexpr (Firsts == 0) {
    return;
  }
  for (size_t row = 0; row < tile.rows; ++row) {
    for (T *at = tile.at(row), *end = at + tile.points; at != end; at += lanes<T>) {
      const V a = Get(at);
      const V s = hn::NegMulAdd(a, a, Constant<V>(1));
      V squares = Constant<V>(0);
      STRATA_UNROLL for (size_t i = 0; i < Firsts; ++i) {
        T* slope = at + (i + 1) * tile.points;
        const V z = Get(slope);
        Put(slope, s * z);
        squares = hn::MulAdd(weights[i] * z, z, squares);
      }
      if constexpr (Curved) {
        T* curve = at + (Firsts + 1) * tile.points;
        Put(curve, s * hn::MulAdd(a, squares, Get(curve)));
      }
    }
  }
}

template <size_t Firsts, bool Curved, class T> void FusedTanh(const ReverseActivate<T>& job) {
  using V = Vector<T>;
  const Tile<T> outputs = job.a;
  const Tile<T> adjoints = job.adjoint;
  const size_t points = outputs.points;
  V weights[Firsts + 1];
  STRATA_UNROLL for (size_t i = 0; i < Firsts; ++i) {
    weights[i] = Constant<V>(-2 * (*job.channels.diagonal())[i]);
  }
  for (size_t row = 0; row < outputs.rows; ++row) {
    V total = Constant<V>(0);
    for (size_t p = 0; p < points; p += lanes<T>) {
      const T* output = outputs.at(row) + p;
      T* adjoint = adjoints.at(row) + p;
      const V a = Get(output);
      const V s = hn::NegMulAdd(a, a, Constant<V>(1));
      V curve = Constant<V>(0);
      V inner = Constant<V>(0);
      V squares = Constant<V>(0);
      if constexpr (Curved) {
        curve = Get(adjoint + (Firsts + 1) * points);
        inner = curve * Get(output + (Firsts + 1) * points);
        Put(adjoint + (Firsts + 1) * points, s * curve);
      }
      const V twice = a + a;
      const V pull = twice * curve;
      STRATA_UNROLL for (size_t i = 0; i < Firsts; ++i) {
        const V slope = Get(output + (i + 1) * points);
        const V given = Get(adjoint + (i + 1) * points);
        const V weighted = weights[i] * slope;
        inner = hn::MulAdd(given, slope, inner);
        squares = hn::MulAdd(weighted, slope, squares);
        Put(adjoint + (i + 1) * points, Curved ? hn::MulAdd(pull, weighted, s * given) : s * given);
      }
      V value = s * Get(adjoint);
      if constexpr (Firsts > 0) {
        value = hn::NegMulAdd(twice, inner, hn::MulAdd(curve, squares, value));
      }
      Put(adjoint, value);
      total = total + value;
    }
    if (job.bias_gradient != nullptr) {
      job.bias_gradient[row] += hn::GetLane(hn::SumOfLanes(Tag<T>(), total));
    }
  }
}

template <size_t Firsts = most_fused_coordinates, class Job> void ChooseFusedTanh(const Job& job) {
  if constexpr (Firsts == 0) {
    FusedTanh<0, false>(job);
  } else if (job.channels.first_derivatives() != Firsts) {
    ChooseFusedTanh<Firsts - 1>(job);
  } else if (job.channels.size() > Firsts + 1) {
    FusedTanh<Firsts, true>(job);
  } else {
    FusedTanh<Firsts, false>(job);
  }
}

// The general path follows the channels' table of the chain rule. Going backwards takes one more
// derivative of σ than the jet has.

constexpr size_t most_derivatives = max_order + 2;

template <class V> HWY_INLINE void TanhDerivatives(V z, V* d) {
  const V a = Tanh(z);
  const V square = a * a;
  const V s = Constant<V>(1) - square;
  d[0] = a;
  d[1] = s;
  d[2] = Constant<V>(-2) * a * s;
  d[3] = s * hn::MulAdd(Constant<V>(6), square, Constant<V>(-2));
  d[4] = s * a * hn::MulAdd(Constant<V>(-24), square, Constant<V>(16));
  d[5] = s * hn::MulAdd(Constant<V>(-120), square * s, Constant<V>(16));
}

/// The logistic function is (1 + tanh(z/2)) / 2.
template <class V> HWY_INLINE void SigmoidDerivatives(V z, V* d) {
  TanhDerivatives(Constant<V>(0.5) * z, d);
  d[0] = d[0] + Constant<V>(1);
  STRATA_UNROLL for (size_t k = 0; k < most_derivatives; ++k) {
    d[k] = d[k] * Constant<V>(0.5 / (1U << k));
  }
}

/// The normal distribution function. Its density's derivatives are Hermite polynomials times it.
template <class V> HWY_INLINE void NormalDerivatives(V z, V* d) {
  d[0] = Constant<V>(0.5) * EachLane(Constant<V>(-1 / std::numbers::sqrt2) * z, std::erfc);
  d[1] =
      Constant<V>(std::numbers::inv_sqrtpi / std::numbers::sqrt2) * Exp(Constant<V>(-0.5) * z * z);
  STRATA_UNROLL for (int k = 2; k < int{most_derivatives}; ++k) {
    d[k] = Constant<V>(2 - k) * d[k - 2] - z * d[k - 1];
  }
}

/// From the derivatives of g to those of z·g(z).
template <class V> HWY_INLINE void TimesArgument(V z, V* d) {
  STRATA_UNROLL for (int k = most_derivatives - 1; k > 0; --k) {
    d[k] = hn::MulAdd(z, d[k], Constant<V>(k) * d[k - 1]);
  }
  d[0] = z * d[0];
}

/// σ(z), σ′(z), σ″(z), ...
template <class V> HWY_INLINE void Derivatives(Activation activation, V z, V* d) {
  const V zero = Constant<V>(0);
  switch (activation) {
  case Activation::tanh:
    return TanhDerivatives(z, d);
  case Activation::sigmoid:
    return SigmoidDerivatives(z, d);
  case Activation::silu:
    SigmoidDerivatives(z, d);
    return TimesArgument(z, d);
  case Activation::gelu:
    NormalDerivatives(z, d);
    return TimesArgument(z, d);
  case Activation::softplus:
    SigmoidDerivatives(z, d + 1);
    d[0] = hn::Max(z, zero) + hn::Log1p(hn::DFromV<V>(), Exp(hn::Neg(hn::Abs(z))));
    return;
  case Activation::sin:
    d[0] = d[4] = Sin(z);
    d[1] = d[5] = Cos(z);
    d[2] = hn::Neg(d[0]);
    d[3] = hn::Neg(d[1]);
    return;
  case Activation::relu:
  case Activation::linear:
    d[1] = activation == Activation::relu ? hn::IfThenElseZero(z > zero, Constant<V>(1))
                                          : Constant<V>(1);
    d[0] = d[1] * z;
    d[2] = d[3] = d[4] = d[5] = zero;
  }
}

/// The term's weight times its factors, less the one at `skipped`.
template <class T>
HWY_INLINE Vector<T> Factors(const Channels::ChainTerm& term, const T* z, size_t points,
                             size_t skipped = max_order) {
  auto product = Constant<Vector<T>>(term.weight);
  for (size_t i = 0; i < term.order; ++i) {
    if (i != skipped) {
      product = product * Get(z + term.factors[i] * points);
    }
  }
  return product;
}

template <class T> void GeneralActivation(const Activate<T>& job) {
  using V = Vector<T>;
  const size_t points = job.z.points;
  const auto& rule = job.channels.chain_rule();
  for (size_t row = 0; row < job.z.rows; ++row) {
    for (size_t p = 0; p < points; p += lanes<T>) {
      T* z = job.z.at(row) + p;
      T* a = job.a.at(row) + p;
      Put(z, Get(z) + hn::Set(Tag<T>(), job.bias[row]));
      V sigma[most_derivatives + 1];
      Derivatives(job.activation, Get(z), sigma);
      Put(a, sigma[0]);
      for (auto term = rule.begin(); term != rule.end();) {
        const size_t channel = term->channel;
        V sum = Constant<V>(0);
        for (; term != rule.end() && term->channel == channel; ++term) {
          sum = hn::MulAdd(sigma[term->order], Factors(*term, z, points), sum);
        }
        Put(a + channel * points, sum);
      }
    }
  }
}

// A channel's terms name only it and lower channels. So, going up, each given adjoint is read
// before anything is added to its place.
template <class T>
HWY_INLINE Vector<T> ReverseChainRule(const ReverseActivate<T>& job, const T* z, T* adjoint) {
  using V = Vector<T>;
  const size_t points = job.z.points;
  V sigma[most_derivatives + 1];
  Derivatives(job.activation, Get(z), sigma);
  V value = sigma[1] * Get(adjoint);
  V given = value;
  size_t channel = 0;
  for (const auto& term : job.channels.chain_rule()) {
    if (term.channel != channel) {
      channel = term.channel;
      given = Get(adjoint + channel * points);
      Put(adjoint + channel * points, Constant<V>(0));
    }
    value = hn::MulAdd(given * sigma[term.order + 1], Factors(term, z, points), value);
    for (size_t i = 0; i < term.order; ++i) {
      T* factor = adjoint + term.factors[i] * points;
      Put(factor, hn::MulAdd(given * sigma[term.order], Factors(term, z, points, i), Get(factor)));
    }
  }
  Put(adjoint, value);
  return value;
}

template <class T> void ActivateJets(const Activate<T>& job) {
  const bool is_relu = job.activation == Activation::relu;
  if (job.activation != Activation::tanh && is_fused(job.activation, job.channels)) {
    for (size_t row = 0; row < job.a.rows; ++row) {
      for (T *at = job.a.at(row), *end = at + job.a.points; at != end; at += lanes<T>) {
        const auto z = Get(at) + hn::Set(Tag<T>(), job.bias[row]);
        Put(at, is_relu ? hn::IfThenZeroElse(z < hn::Zero(Tag<T>()), z) : z);
      }
    }
  } else if (is_fused(job.activation, job.channels)) {
    ChooseFusedTanh(job);
  } else {
    GeneralActivation(job);
  }
}

template <class T> void ReverseJets(const ReverseActivate<T>& job) {
  const bool is_plain = is_fused(job.activation, job.channels);
  const bool is_relu = job.activation == Activation::relu;
  if (is_plain && job.activation == Activation::tanh) {
    return ChooseFusedTanh(job);
  }
  for (size_t row = 0; row < job.a.rows; ++row) {
    auto total = Constant<Vector<T>>(0);
    for (size_t p = 0; p < job.a.points; p += lanes<T>) {
      T* adjoint = job.adjoint.at(row) + p;
      if (is_plain && is_relu) {
        Put(adjoint, hn::IfThenElseZero(Get(job.a.at(row) + p) > hn::Zero(Tag<T>()), Get(adjoint)));
      }
      total = total + (is_plain ? Get(adjoint) : ReverseChainRule(job, job.z.at(row) + p, adjoint));
    }
    if (job.bias_gradient != nullptr) {
      job.bias_gradient[row] += hn::GetLane(hn::SumOfLanes(Tag<T>(), total));
    }
  }
}

STRATA_KERNEL_INSTANCES(ActivateJets, Activate);
STRATA_KERNEL_INSTANCES(ReverseJets, ReverseActivate);

} // namespace strata::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strata::kernel {

bool is_fused(Activation activation, const Channels& channels) {
  return activation == Activation::linear ||
         (activation == Activation::relu && channels.size() == 1) ||
         (activation == Activation::tanh && channels.diagonal() &&
          channels.first_derivatives() <= most_fused_coordinates);
}

STRATA_KERNEL_DISPATCH(run, ActivateJets, Activate);
STRATA_KERNEL_DISPATCH(run, ReverseJets, ReverseActivate);

} // namespace strata::kernel
#endif
