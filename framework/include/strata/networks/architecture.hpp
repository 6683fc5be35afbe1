#pragma once

#include <strata/networks/ops.hpp>

namespace strata {

/// A network's ops, before it meets a problem. Node 0 is the input, and the last node the output.
class Blueprint {
public:
  using Node = std::size_t;
  struct Step {
    std::shared_ptr<const Op> op;
    std::vector<Node> inputs;
  };

  static Node input() { return 0; }
  /// Adds an op on earlier nodes, and returns its own: `apply(std::make_shared<Mine>(), {node})`.
  Node apply(std::shared_ptr<const Op> op, std::vector<Node> inputs);
  Node dense(Node from, std::size_t units, Activation activation = Activation::linear) {
    return apply(dense_op({units, activation}), {from});
  }
  Node add(Node a, Node b) { return apply(add_op(), {a, b}); }
  Node subtract(Node a, Node b) { return apply(add_op({1, -1}), {a, b}); }
  Node multiply(Node a, Node b) { return apply(multiply_op(), {a, b}); }

  /// Makes the newest node the next hidden layer, which owns every op since the layer before it.
  Node layer(Node node);
  /// Ends the network with a linear map to the problem's outputs.
  void output(Node from) { dense(from, 0); }

  const std::vector<Step>& steps() const { return steps_; }
  const std::vector<Node>& layers() const { return layers_; }

private:
  std::vector<Step> steps_ = {Step{}};
  std::vector<Node> layers_;
};

/// Ops that a problem puts around a network. Any may be null.
struct Adapters {
  std::shared_ptr<const Op> encoder; ///< From the inputs to what the first layer sees.
  /// From the network's outputs, those of `fitted`, and the inputs, to the outputs.
  std::shared_ptr<const Op> decoder;
  bool hold_conditions = false; ///< They do more than scale: the problem relies on them.
  /// From the inputs to the last few outputs, which the network then does not make: constants and
  /// fields that are fitted. It alone has weights, and it needs a decoder.
  std::shared_ptr<const Op> fitted;
};

/// A blueprint with its sizes. The weights are one flat vector in the nodes' order. `Parameters`
/// names its parts.
class Architecture {
public:
  struct Node {
    std::shared_ptr<const Op> op; ///< Null for the input.
    std::vector<std::size_t> inputs;
    OpLayout layout;
    std::size_t first_weight = 0, weights = 0;
    std::vector<Shape> shapes; ///< Of its inputs.
  };

  /// Throws Error if the ops do not fit one another or the problem.
  Architecture(const Blueprint& blueprint, Shape input, std::size_t outputs,
               const Adapters& adapters = {});

  const std::vector<Node>& nodes() const { return nodes_; }
  std::size_t output_node() const { return nodes_.size() - 1; }
  std::size_t size(std::size_t node) const { return nodes_[node].layout.output.size(); }
  /// The number of hidden layers.
  std::size_t depth() const { return layers_.size(); }
  /// Layers count from 1. Layer 0 is the input.
  std::size_t layer_node(std::size_t layer) const { return layer == 0 ? 0 : layers_.at(layer - 1); }

  std::size_t weights() const { return nodes_.back().first_weight + nodes_.back().weights; }
  /// The hidden layer that owns a node, or `depth() + 1` after the last of them.
  std::size_t layer_of(std::size_t node) const;
  /// Each op draws from a stream of its own.
  std::vector<double> initial_weights(const Random& random) const;

  bool mixes_points() const;
  /// Throws Error if an op cannot carry derivatives of this order.
  void require_order(std::size_t order) const;

  const Adapters adapters;

private:
  void append(const std::shared_ptr<const Op>& op, std::vector<std::size_t> inputs,
              std::size_t outputs);

  std::vector<Node> nodes_;
  std::vector<std::size_t> layers_;
};

} // namespace strata
