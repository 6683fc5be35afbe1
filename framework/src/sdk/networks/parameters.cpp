#include <strata/networks/parameters.hpp>

#include <fmt/format.h>

namespace strata {

Parameters::Parameters(const Architecture& network) : nodes_(network.nodes().size()) {
  for (std::size_t index = 0; index < nodes_; ++index) {
    const Architecture::Node& node = network.nodes()[index];
    if (node.weights == 0) {
      continue;
    }
    const std::size_t layer = network.layer_of(index);
    std::string name = layer <= network.depth() ? fmt::format("layer{}", layer) : "output";
    if (node.op == network.adapters.fitted) {
      name = "fitted";
    } else if (const auto earlier = std::ranges::count(blocks, layer, &Block::layer); earlier > 0) {
      name += fmt::format("_{}", earlier);
    }
    blocks.push_back({.name = name,
                      .node = index,
                      .layer = layer,
                      .first = node.first_weight,
                      .size = node.weights,
                      .tensors = node.layout.tensors,
                      .is_free = !node.layout.is_fixed});
  }
}

std::size_t Parameters::free_size() const {
  std::size_t size = 0;
  for (const Block& block : blocks) {
    if (block.is_free) {
      size += block.size;
    }
  }
  return size;
}

std::vector<Block> Parameters::free_blocks() const {
  std::vector<Block> free;
  std::size_t first = 0;
  for (const Block& block : blocks) {
    if (block.is_free) {
      free.emplace_back(block).first = first;
      first += block.size;
    }
  }
  return free;
}

GradientPlaces Parameters::free_places() const {
  GradientPlaces places(nodes_);
  for (const Block& block : free_blocks()) {
    places[block.node] = block.first;
  }
  return places;
}

std::vector<double> Parameters::free_part(std::span<const double> all) const {
  std::vector<double> free;
  for (const Block& block : blocks) {
    if (block.is_free) {
      std::ranges::copy(all.subspan(block.first, block.size), std::back_inserter(free));
    }
  }
  return free;
}

} // namespace strata
