#pragma once

#include <strata/networks/model.hpp>

#include <map>

namespace strata {

/// A network that is put together from parts of trained ones.
class Assembly {
public:
  using Node = Blueprint::Node;
  /// By a model's own nodes: what stands for them here. It must start with one for the input.
  using Copies = std::map<std::size_t, Node>;

  /// Copies a node of a model, and all that it needs and that is not among the copies yet.
  Node copy(const Input<Model>& model, std::size_t node, Copies& copies);
  /// Adds an op with these weights.
  Node apply(std::shared_ptr<const Op> op, std::vector<Node> inputs, std::vector<double> weights);

  /// Where the copied blocks come from, in order.
  std::vector<Block::Origin> origins() const;
  /// Those of all ops so far. The models must have their content.
  std::vector<double> weights() const;

  Blueprint blueprint;

private:
  std::vector<std::variant<Block::Origin, std::vector<double>>> blocks_;
};

} // namespace strata
