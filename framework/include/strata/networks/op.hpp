#pragma once

#include <strata/core/batch.hpp>
#include <strata/core/random.hpp>
#include <strata/core/setting.hpp>
#include <strata/networks/channels.hpp>

#include <span>

namespace strata {

/// A named part of an op's weights, row-major.
struct Tensor {
  std::string name;
  std::vector<std::size_t> dimensions;

  std::size_t size() const;
  bool operator==(const Tensor&) const = default;
};

/// An op's sizes, once its inputs' shapes are known.
struct OpLayout {
  Shape output;
  std::vector<Tensor> tensors; ///< Its weights are these, one after another. Most ops have none.
  bool is_fixed = false;       ///< They keep their starting values, whatever the trainer does.
};

/// What an op gets on the way forwards, and again on the way back.
///
/// A tile has a row for each neuron, and a row has each channel at each point: `tile.at(row,
/// channel)[point]`. Channel 0 is the value and the others are its derivatives along the
/// coordinates. A linear op treats them alike, and so may take a row as `columns()` plain numbers;
/// a bias goes into channel 0 only. Any other op follows `channels.chain_rule()` or
/// `product_rule()`, or else says that its `highest_order` is 0. Fill all `points`, the padding
/// too.
template <class T> struct Forward {
  const Channels& channels;
  std::span<const Tile<T>> inputs; ///< To be read only. In the order given to `Blueprint::apply`.
  Tile<T> output;                  ///< To be overwritten. It is still there on the way back.
  Tile<T> scratch;                 ///< `scratch_rows` rows, kept for the way back.
  const T* weights;                ///< This op's own, in the order of its layout's tensors.
  const Batch& batch;
  std::size_t count;             ///< The tile's points, less the padding.
  std::span<const Shape> shapes; ///< Of the inputs.
};

/// Adjoints: the loss's derivatives in each number of a `Forward`, laid out as that is. Any but
/// `output` may be null, and is then not wanted: test each before you write to it.
template <class T> struct Backward {
  /// Given, with 0 in the padding. Nothing reads it afterwards, so it may serve as scratch.
  Tile<T> output;
  /// To be overwritten, in every channel and in the padding. `if (inputs[i])` tests one.
  std::span<const Tile<T>> inputs;
  /// To be added to, with the sum over the tile's channels and points. Null if they are fixed.
  T* weights = nullptr;
  /// To be added to: one for each edge of the batch's graph.
  T* edges = nullptr;
  /// Only for an op that `gives_point_gradients`. To be overwritten: a row for each weight, with
  /// the sum over the channels at each point.
  Tile<T> by_point;
};

/// One step of a network, on jets. It has no state, so one op serves many networks and threads.
/// Derive from `GenericOp`, to write its passes once for float and double.
class Op {
public:
  virtual ~Op() = default;

  /// Its sizes, for inputs of these shapes. Throws Error if they do not fit. `outputs` is what the
  /// problem asks of the whole network, which only a last op needs.
  virtual OpLayout layout(std::span<const Shape> inputs, std::size_t outputs) const = 0;
  /// Sets the starting weights, which come as zeros. `random.uniform(i)` and `random.normal(i)` are
  /// its only source of chance.
  virtual void initialise(const OpLayout& /*layout*/, const Random& /*random*/,
                          std::span<double> /*weights*/) const {}
  /// For saved models and messages: `{{"type", {"scale"}}}`, then whatever else defines the op.
  /// A saved model is loaded only into a network whose ops say the same.
  virtual Setting::Map description() const = 0;

  /// The highest derivative that passes through it.
  virtual std::size_t highest_order() const { return max_order; }
  /// If so, it gets tiles of `point_multiple` points whose rows follow one another with no gap, so
  /// that a feature's positions are one run of memory.
  virtual bool wants_packed_rows() const { return false; }
  /// If so, it gets the whole batch as one tile.
  virtual bool mixes_points() const { return false; }
  /// If so, it follows the edges of the batch's graph, for one step.
  virtual bool follows_edges() const { return false; }
  /// If so, and the batch has `sparse_inputs`, it reads those, and the input's tile has no rows.
  virtual bool reads_sparse_inputs() const { return false; }
  /// If so, `backward` fills `by_point` when it is asked to. If not, Gauss–Newton gets the same
  /// numbers more slowly, by a pass for each point.
  virtual bool gives_point_gradients() const { return false; }
  /// The rows of `Forward::scratch`, each with all channels.
  virtual std::size_t scratch_rows(std::span<const Shape> /*inputs*/, const Shape& /*output*/,
                                   const Channels& /*channels*/) const {
    return 0;
  }

  /// Writes `pass.output` from the inputs and the weights.
  virtual void forward(const Forward<float>& pass) const = 0;
  virtual void forward(const Forward<double>& pass) const = 0;
  /// Follows `forward` on the same tile, and takes the output's adjoint to the others.
  virtual void backward(const Forward<float>& pass, const Backward<float>& adjoints) const = 0;
  virtual void backward(const Forward<double>& pass, const Backward<double>& adjoints) const = 0;
};

/// An op whose passes are written once for both precisions, as two public templates:
///   template <class T> void apply(const Forward<T>& pass) const;
///   template <class T> void reverse(const Forward<T>& pass, const Backward<T>& adjoints) const;
template <class Derived> class GenericOp : public Op {
  GenericOp() = default;
  friend Derived;

public:
  void forward(const Forward<float>& pass) const final { self().apply(pass); }
  void forward(const Forward<double>& pass) const final { self().apply(pass); }
  void backward(const Forward<float>& pass, const Backward<float>& adjoints) const final {
    self().reverse(pass, adjoints);
  }
  void backward(const Forward<double>& pass, const Backward<double>& adjoints) const final {
    self().reverse(pass, adjoints);
  }

private:
  const Derived& self() const { return static_cast<const Derived&>(*this); }
};

} // namespace strata
