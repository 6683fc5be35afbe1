#include <strata/networks/assembly.hpp>

namespace strata {

Assembly::Node Assembly::copy(const Input<Model>& model, std::size_t node, Copies& copies) {
  if (copies.contains(node)) {
    return copies[node];
  }
  const Architecture::Node& original = model->architecture->nodes()[node];
  std::vector<Node> inputs = original.inputs;
  for (Node& input : inputs) {
    input = copy(model, input, copies);
  }
  if (original.weights > 0) {
    const std::vector<Block>& blocks = model->parameters.blocks;
    const std::size_t block = std::ranges::find(blocks, node, &Block::node) - blocks.begin();
    blocks_.emplace_back(Block::Origin{model, block});
  }
  return copies[node] = blueprint.apply(original.op, inputs);
}

Assembly::Node Assembly::apply(std::shared_ptr<const Op> op, std::vector<Node> inputs,
                               std::vector<double> weights) {
  blocks_.emplace_back(std::move(weights));
  return blueprint.apply(std::move(op), std::move(inputs));
}

std::vector<Block::Origin> Assembly::origins() const {
  std::vector<Block::Origin> found;
  for (const auto& block : blocks_) {
    if (const auto* origin = std::get_if<Block::Origin>(&block)) {
      found.push_back(*origin);
    }
  }
  return found;
}

std::vector<double> Assembly::weights() const {
  std::vector<double> all;
  for (const auto& each : blocks_) {
    const auto* origin = std::get_if<Block::Origin>(&each);
    if (origin == nullptr) {
      all.append_range(std::get<std::vector<double>>(each));
      continue;
    }
    const Block& block = origin->model->parameters.blocks[origin->block];
    std::visit(
        [&](const auto& kept) {
          all.append_range(std::span(kept).subspan(block.first, block.size));
        },
        origin->model->content.checkpoints.back());
  }
  return all;
}

} // namespace strata
