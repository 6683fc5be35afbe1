#pragma once

#include <strata/core/batch.hpp>
#include <strata/core/error.hpp>
#include <strata/core/random.hpp>
#include <strata/networks/channels.hpp>

#include <string>

namespace strata {

/// A term's own formula has no value at some point. A line search may step back from it.
class UndefinedLoss : public Error {
public:
  using Error::Error;
};

/// A network's outputs at one tile of a batch.
template <class T> struct Outputs {
  const Batch& batch;
  std::size_t first, count; ///< The tile's place in the batch.
  Tile<T> inputs, values;
  Tile<T> adjoint; ///< To be overwritten, with 0 in the padding. Null if it is not wanted.
  Tile<T> scratch; ///< One channel wide.
};

/// One part of a problem's loss, with its own batches and the derivatives that it needs.
class Term {
public:
  /// Which of a trainer's batch sizes applies.
  enum class Site { interior, boundary, examples };

  virtual ~Term() = default;

  /// The batch of a step. It reuses the memory of `batch`.
  virtual void draw(const Random& random, std::uint64_t step, std::size_t points,
                    Batch& batch) const = 0;

  /// Points that training has not seen, to score a model on.
  virtual std::shared_ptr<const Batch> fresh(const Random& random) const {
    auto batch = std::make_shared<Batch>();
    draw(random, 0, site == Site::boundary ? 2048 : 8192, *batch);
    return batch;
  }

  /// The tile's share of the batch's loss. The adjoint is its derivative.
  virtual double loss(const Outputs<float>& outputs) const = 0;
  virtual double loss(const Outputs<double>& outputs) const = 0;
  /// Of a least-squares term: writes residual `which` at each point, scaled so that the loss is the
  /// sum of all their squares. The adjoint is the derivative of each point's residual.
  virtual void residual(const Outputs<double>& /*outputs*/, std::size_t /*which*/,
                        double* /*values*/) const {}

  std::string name;
  Site site = Site::examples;
  Channels channels;
  std::size_t residuals = 0; ///< At each point. With 0 it is no sum of squares.
  std::size_t scratch_rows = 0;
  std::optional<std::size_t> fixed_points; ///< Its batches' size, if no trainer may choose it.
  std::optional<std::size_t> most_points;  ///< If it has only so many, as measurements do.
  /// Of an integral: the points that it sums over, which `loss` and `residual` get as one tile, in
  /// place of the batch. `residual` then writes each one's part of the sum.
  std::shared_ptr<const Batch> summed_over;
};

} // namespace strata
