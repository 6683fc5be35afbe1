#include "sdk/expression/program.hpp"
#include "sdk/expression/kernel.hpp"

#include <strata/core/products.hpp>

#include <algorithm>
#include <unordered_map>

namespace strata {

Program::Program(const std::vector<Expr>& formulas, const Channels& channels) {
  // Until the instructions exist, the `row` of a partial is its index in `roots`.
  std::vector<Expr> roots = formulas;
  for (std::size_t i = 0; i < formulas.size(); ++i) {
    for (const Expr& leaf : collect_nodes({&formulas[i], 1}, Operation::unknown)) {
      partials_.push_back({i, leaf->index, channels.index(leaf->channel), roots.size()});
      roots.push_back(differentiate_by_leaf(formulas[i], leaf));
    }
  }
  std::unordered_map<std::uint64_t, std::size_t> row_by_hash;
  for (const Expr& node : collect_nodes(roots)) {
    Instruction instruction{node, {}};
    for (std::size_t i = 0; i < node->arguments.size(); ++i) {
      instruction.operands[i] = row_by_hash.at(node->arguments[i]->hash);
    }
    if (node->operation == Operation::unknown) {
      instruction.operands[0] = channels.index(node->channel);
    }
    row_by_hash[node->hash] = instructions_.size();
    instructions_.push_back(instruction);
  }
  for (const Expr& formula : formulas) {
    result_rows_.push_back(row_by_hash.at(formula->hash));
  }
  for (Partial& entry : partials_) {
    entry.row = row_by_hash.at(roots[entry.row]->hash);
  }
}

template <class T> void Program::run(const LeafInputs<T>& leaves, const Tile<T>& registers) const {
  kernel::run(kernel::Interpret<T>{*this, leaves, registers});
}

template void Program::run(const LeafInputs<float>&, const Tile<float>&) const;
template void Program::run(const LeafInputs<double>&, const Tile<double>&) const;

std::vector<double> evaluate(const Expr& formula, const Batch& batch) {
  static const Channels value_only;
  constexpr std::size_t tile_size = 64;
  const Program program({formula}, value_only);
  AlignedVector<double> memory(program.get_row_count() * tile_size);
  const Tile<double> registers{memory.data(), program.get_row_count(), 1, tile_size, tile_size};
  std::vector<double> values(batch.points);
  for (std::size_t first_point = 0; first_point < batch.points; first_point += tile_size) {
    const std::size_t point_count = std::min(tile_size, batch.points - first_point);
    program.run<double>({batch, first_point, point_count, {}}, registers);
    std::copy_n(registers.at(program.get_result_row(0)), point_count, &values[first_point]);
  }
  return values;
}

} // namespace strata
