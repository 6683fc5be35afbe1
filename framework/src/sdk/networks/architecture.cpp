#include <strata/core/error.hpp>
#include <strata/networks/architecture.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace strata {

std::size_t Tensor::size() const {
  return std::accumulate(dimensions.begin(), dimensions.end(), std::size_t{1}, std::multiplies());
}

Blueprint::Node Blueprint::apply(std::shared_ptr<const Op> op, std::vector<Node> inputs) {
  if (inputs.empty() || std::ranges::max(inputs) >= steps_.size()) {
    throw Error(ErrorCode::invalid_plugin,
                "An op's inputs must be nodes that the network already has.");
  }
  steps_.push_back({std::move(op), std::move(inputs)});
  return steps_.size() - 1;
}

Blueprint::Node Blueprint::layer(Node node) {
  if (node + 1 != steps_.size() || node == (layers_.empty() ? 0 : layers_.back())) {
    throw Error(ErrorCode::invalid_plugin,
                "A layer must be the newest node of the network, and have an op of its own.");
  }
  layers_.push_back(node);
  return node;
}

Architecture::Architecture(const Blueprint& blueprint, Shape input, std::size_t outputs,
                           const Adapters& adapters)
    : adapters(adapters), nodes_{{nullptr, {}, {input}}} {
  if (adapters.encoder) {
    append(adapters.encoder, {0}, outputs);
  }
  const std::size_t own_outputs =
      outputs - (adapters.fitted ? adapters.fitted->layout({&input, 1}, outputs).output.size() : 0);
  const auto shifted = [first = output_node()](std::vector<std::size_t> nodes) {
    for (std::size_t& node : nodes) {
      node += first;
    }
    return nodes;
  };
  layers_ = shifted(blueprint.layers());
  for (const auto& step : std::span(blueprint.steps()).subspan(1)) {
    append(step.op, shifted(step.inputs), own_outputs);
  }
  if (size(output_node()) != own_outputs) {
    throw Error(ErrorCode::shape_mismatch,
                fmt::format("The network has {} outputs, but the problem needs {}.",
                            size(output_node()), own_outputs));
  }
  std::vector<std::size_t> decoded{output_node()};
  if (adapters.fitted) {
    append(adapters.fitted, {0}, outputs);
    decoded.push_back(output_node());
  }
  if (adapters.decoder) {
    decoded.push_back(0);
    append(adapters.decoder, decoded, outputs);
  }
}

void Architecture::append(const std::shared_ptr<const Op>& op, std::vector<std::size_t> inputs,
                          std::size_t outputs) {
  std::vector<Shape> shapes(inputs.size());
  std::ranges::transform(inputs, shapes.begin(),
                         [this](std::size_t node) { return nodes_[node].layout.output; });
  Node node{.op = op,
            .inputs = std::move(inputs),
            .layout = op->layout(shapes, outputs),
            .first_weight = weights(),
            .shapes = shapes};
  for (const Tensor& tensor : node.layout.tensors) {
    node.weights += tensor.size();
  }
  nodes_.push_back(std::move(node));
}

std::size_t Architecture::layer_of(std::size_t node) const {
  return std::ranges::lower_bound(layers_, node) - layers_.begin() + 1;
}

std::vector<double> Architecture::initial_weights(const Random& random) const {
  std::vector<double> all(weights());
  for (const Node& node : nodes_) {
    if (node.weights > 0) {
      node.op->initialise(node.layout, random.stream(node.first_weight),
                          std::span(all).subspan(node.first_weight, node.weights));
    }
  }
  return all;
}

bool Architecture::mixes_points() const {
  return std::ranges::any_of(nodes_,
                             [](const Node& node) { return node.op && node.op->mixes_points(); });
}

void Architecture::require_order(std::size_t order) const {
  for (const Node& node : nodes_) {
    if (node.op && node.op->highest_order() < order) {
      throw Error(ErrorCode::limit_exceeded,
                  fmt::format("The problem needs derivatives of order {}, but the network's op {} "
                              "has them only up to order {}. Choose a smooth one, such as tanh.",
                              order, to_toml({node.op->description()}), node.op->highest_order()));
    }
  }
}

} // namespace strata
