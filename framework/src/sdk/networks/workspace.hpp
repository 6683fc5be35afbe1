#pragma once

#include <strata/core/products.hpp>
#include <strata/networks/architecture.hpp>

namespace strata {

/// The memory of one tile's passes: each node's values and scratch, and the adjoints, which share
/// as few buffers as the network's shape allows, so that they stay in cache.
template <class T> class Workspace {
public:
  /// Where an op writes the adjoint of one input. If another op has already written that node's
  /// adjoint, it is a spare buffer, which is then added to the node's.
  struct Route {
    std::size_t buffer;
    bool is_spare;
  };

  explicit Workspace(const Architecture& architecture);

  /// Lays the tiles out for `points` points, which must be padded.
  void arrange(const Channels& channels, std::size_t points, std::size_t term_rows,
               bool holds_inputs);

  /// Whether the output depends on the node.
  bool is_live(std::size_t node) const { return buffer_of_[node] != none; }
  const std::vector<Route>& routes(std::size_t node) const { return routes_[node]; }
  Tile<T> adjoint(std::size_t node) const { return adjoint(node, buffer_of_[node]); }
  Tile<T> adjoint(std::size_t node, std::size_t buffer) const {
    Tile<T> tile = values[node];
    tile.data = adjoints_ + first_rows_[buffer] * tile.pitch;
    return tile;
  }

  std::vector<Tile<T>> values, scratch;
  Tile<T> term_scratch;

private:
  static constexpr std::size_t none = ~std::size_t{0};

  /// Each buffer gets as many rows as the widest of its nodes.
  void place_buffers();

  const Architecture& architecture_;
  std::vector<std::size_t> buffer_of_;
  std::vector<std::vector<Route>> routes_;
  std::size_t buffers_ = 1;
  std::vector<std::size_t> first_rows_; ///< Of each buffer, and then the end of the last.
  AlignedVector<T> memory_;
  T* adjoints_ = nullptr;
};

extern template class Workspace<float>;
extern template class Workspace<double>;

} // namespace strata
