#pragma once

#include "sdk/expression/node.hpp"

#include <strata/core/batch.hpp>

namespace strata {

/// The values of a formula's leaves on one tile of points.
template <class T> struct LeafInputs {
  const Batch& batch; ///< Its inputs are the coordinates, and its data are the normals.
  std::size_t first_point, point_count; ///< The tile's range in `batch`.
  Tile<T> unknowns;
};

/// Formulas compiled to straight-line code. Each instruction fills one row of registers for a whole
/// tile, so interpretation costs little, and a plugin's formulas run on the SDK's SIMD kernels.
class Program {
public:
  struct Instruction {
    Expr node;
    /// The register rows of the node's arguments. For an unknown, the first is its channel's index.
    std::array<std::size_t, 3> operands;
  };

  /// The derivative of one formula in one channel of an unknown. `row` holds it after `run`.
  struct Partial {
    std::size_t formula, unknown, channel, row;
  };

  /// Compiles `formulas` and their partial derivatives in the unknowns, whose jets have `channels`.
  Program(const std::vector<Expr>& formulas, const Channels& channels);

  /// Returns the number of register rows that `run` needs.
  std::size_t get_row_count() const { return instructions_.size(); }
  /// Returns the register row that holds the values of formula number `formula` after `run`.
  std::size_t get_result_row(std::size_t formula) const { return result_rows_[formula]; }
  /// Returns one entry for each channel of an unknown that a formula contains.
  const std::vector<Partial>& get_partials() const { return partials_; }
  const std::vector<Instruction>& get_instructions() const { return instructions_; }

  /// Evaluates every instruction at the points of `leaves`, into `registers`.
  template <class T> void run(const LeafInputs<T>& leaves, const Tile<T>& registers) const;

private:
  std::vector<Instruction> instructions_;
  std::vector<std::size_t> result_rows_;
  std::vector<Partial> partials_;
};

/// Returns the value of `formula`, which must contain no unknown, at each point of `batch`.
std::vector<double> evaluate(const Expr& formula, const Batch& batch);

} // namespace strata
