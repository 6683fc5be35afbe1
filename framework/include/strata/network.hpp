#pragma once

#include <strata/networks/parameters.hpp>
#include <strata/stage.hpp>

namespace strata {

class Problem;

/// Layers that a network takes over from a trained one.
struct Graft {
  Input<Model> donor;
  std::size_t layers = 0;
  bool frozen = false; ///< Training leaves them as they are.
};

/// An architecture that has not met a problem yet.
class Network : public Value {
public:
  static constexpr std::optional<Kind> static_kind = Kind::network;
  static constexpr const char* described = "a network";
  Kind kind() const override { return Kind::network; }
  std::string description() const override { return described; }

  std::shared_ptr<const Blueprint> blueprint;
  /// A model keeps its graft, but the donor's content may be gone: only its outline is sure.
  std::optional<Graft> graft;
  /// Its first blocks are copies of these, and no trainer moves them. A pool has such.
  std::vector<Block::Origin> fixed_blocks;
  /// Throws Error if it cannot serve a problem. It may be null.
  std::function<void(const Problem&)> require_suited;
};

/// The base of a network plugin, which only lists its ops.
class NetworkPlugin : public Stage<Network> {
public:
  /// Starts from `net.input()`, calls `net.layer(node)` at the end of each hidden layer, and ends
  /// with `net.output(node)`. An op of your own derives from `GenericOp`, in networks/op.hpp.
  virtual void define(Blueprint& net) const = 0;

  void outline(Network& network) const override {
    auto blueprint = std::make_shared<Blueprint>();
    define(*blueprint);
    network.blueprint = blueprint;
  }
};

} // namespace strata
