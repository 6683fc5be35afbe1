#pragma once

#include <strata/networks/parameters.hpp>
#include <strata/networks/term.hpp>

namespace strata {

/// Derivatives of a loss, to be added to. Whatever is empty is not computed.
template <class T> struct Gradients {
  std::span<T> weights;
  /// If null, `weights` is laid out as all weights are, and a fixed op's part is left alone.
  const GradientPlaces* places = nullptr;
  std::span<T> inputs; ///< Laid out as the batch's inputs.
  std::span<T> edges;  ///< One for each edge of the batch's graph.
};

/// Some of a batch's points.
struct PointRange {
  std::size_t first = 0, count = 0;
};

/// Where networks meet problems. It takes a tile of points through all ops and back while the tile
/// is in cache, and allocates nothing after its first use. One evaluator serves one thread.
template <class T> class Evaluator {
public:
  explicit Evaluator(std::shared_ptr<const Architecture> architecture);
  Evaluator(Evaluator&&) noexcept;
  ~Evaluator();

  /// A term's loss on a batch. `weights` has all of them, free and fixed.
  double loss(const Term& term, const Batch& batch, std::span<const T> weights,
              const Gradients<T>& gradients = {});

  /// Writes a node's values at `range`: a row of `range.count` for each neuron.
  void activations(const Batch& batch, PointRange range, std::span<const T> weights,
                   std::size_t node, std::span<T> values);

  /// In double only. Writes residual `which` of a least-squares term at `range`. If `jacobian` is
  /// not null, it gets a block of the transposed Jacobian: a row for each weight, laid out as
  /// `Gradients::places` says, with a column for each point. Its rows need room for the padding,
  /// which is set to 0.
  void residuals(const Term& term, const Batch& batch, PointRange range, std::size_t which,
                 std::span<const T> weights, std::span<T> values, const Tile<T>& jacobian = {},
                 const GradientPlaces* places = nullptr);

private:
  class Passes;
  std::unique_ptr<Passes> passes_;
};

template <>
void Evaluator<double>::residuals(const Term& term, const Batch& batch, PointRange range,
                                  std::size_t which, std::span<const double> weights,
                                  std::span<double> values, const Tile<double>& jacobian,
                                  const GradientPlaces* places);
extern template class Evaluator<float>;
extern template class Evaluator<double>;

} // namespace strata
