#pragma once

#include <strata/core/value.hpp>
#include <strata/networks/architecture.hpp>

#include <algorithm>

namespace strata {

class Model;

/// One op's weights: a named run of a model's flat vector.
struct Block {
  /// A block of another model. Only that model's outline is sure to be there.
  struct Origin {
    Input<Model> model;
    std::size_t block = 0;
  };

  std::string name;      ///< As in a saved model: "layer2", then "layer2_1"; at the end "output".
  std::size_t node = 0;  ///< Of the architecture.
  std::size_t layer = 0; ///< The hidden layer that owns it, or one more than the last.
  std::size_t first = 0, size = 0;
  std::vector<Tensor> tensors; ///< Its parts, in order. A dense layer's are `weight` and `bias`.
  bool is_free = true;         ///< If not, training leaves it exactly as it starts.
  /// It starts as a copy of `origin`, or as its op draws it from `start`. A loaded model's blocks
  /// have neither.
  std::optional<Origin> origin;
  std::optional<Random> start;
};

/// For each node of an architecture, where its weights' derivatives go in a gradient, or in which
/// row of a Jacobian they start. Those of a node without a place are not computed.
using GradientPlaces = std::vector<std::optional<std::size_t>>;

/// A model's weights as blocks. A trainer sees only the free ones, one after another.
class Parameters {
public:
  Parameters() = default;
  /// All are free but those that their ops declare fixed.
  explicit Parameters(const Architecture& network);

  std::size_t free_size() const;
  /// The free blocks, with `first` counted among the free weights.
  std::vector<Block> free_blocks() const;
  /// For a gradient in the free weights.
  GradientPlaces free_places() const;

  /// The free ones among all weights.
  std::vector<double> free_part(std::span<const double> all) const;
  /// Writes the free weights into their places among all.
  template <class T> void set_free_part(std::span<const T> free, std::span<T> all) const {
    const T* next = free.data();
    for (const Block& block : blocks) {
      if (block.is_free) {
        std::copy_n(next, block.size, &all[block.first]);
        next += block.size;
      }
    }
  }

  /// In the nodes' order. Their places count the fixed weights too, so a trainer that indexes its
  /// weights needs `free_blocks()`.
  std::vector<Block> blocks;

private:
  std::size_t nodes_ = 0;
};

} // namespace strata
