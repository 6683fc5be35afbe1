#pragma once

#include <strata/networks/ops.hpp>

namespace strata::kernel {

/// Beyond this many first derivatives, the fused path would run out of registers.
inline constexpr std::size_t most_fused_coordinates = 4;

/// Whether the activation works in place, and goes backwards from its output alone.
bool is_fused(Activation activation, const Channels& channels);

/// a = σ(z + bias) on jets. The bias is added to z in place.
template <class T> struct Activate {
  Activation activation;
  const Channels& channels;
  const T* bias;
  Tile<T> z, a; ///< The same tile if it is fused.
};

/// Turns the adjoint of a into that of z, in place.
template <class T> struct ReverseActivate {
  Activation activation;
  const Channels& channels;
  Tile<T> z, a, adjoint;
  T* bias_gradient; ///< Added to, unless it is null.
};

/// to = weight · from, or to += weight · from.
template <class T> struct Scale {
  Tile<T> from, to;
  T weight;
  bool adds;
};

/// result = a · b by the product rule. In reverse, `a` is the product's adjoint, `b` is one factor,
/// and the result is the other factor's adjoint.
template <class T> struct JetProduct {
  const Channels& channels;
  Tile<T> a, b, result;
  bool reverse;
};

/// A dense layer's weight gradient at each point: Σ over channels of adjoint[o] · input[i].
template <class T> struct PointGradients {
  Tile<T> adjoint, input, result;
};

/// The largest of each 2 × 2 square. In reverse `pooled` is the result's adjoint, which goes to the
/// first of the largest in `adjoint`.
template <class T> struct MaxPool {
  Shape shape;
  Tile<T> images, pooled, adjoint;
};

void run(const MaxPool<float>& job);
void run(const MaxPool<double>& job);
void run(const Activate<float>& job);
void run(const Activate<double>& job);
void run(const ReverseActivate<float>& job);
void run(const ReverseActivate<double>& job);
void run(const Scale<float>& job);
void run(const Scale<double>& job);
void run(const JetProduct<float>& job);
void run(const JetProduct<double>& job);
void run(const PointGradients<float>& job);
void run(const PointGradients<double>& job);

} // namespace strata::kernel
