#pragma once

#include <strata/networks/assembly.hpp>

namespace strata {

/// Layers of many models side by side, as one fixed layer with a free linear output.
class Pool : public Network {
public:
  static constexpr const char* described = "a pool, from `network.pool`";
  std::string description() const override { return described; }
  /// What is solved on it is judged afresh, however rough its donors are. Controls stay controls.
  bool supersedes(const Value& input) const override;

  /// For the outline, once `donors` and `layers` are set.
  void assemble();
  /// Copies the donors, and returns the nodes of `layers` in each, and then those of `further`.
  std::vector<Blueprint::Node> copy_into(Assembly& assembly,
                                         const std::vector<std::size_t>& further) const;
  /// What every donor's first layer sees of the inputs. It may be null.
  std::shared_ptr<const Op> encoder() const {
    return donors.front()->architecture->adapters.encoder;
  }
  std::size_t features() const;

  /// Large work that the tasks on this pool have in common, and that is not worth storing. The
  /// first to ask for it by this key makes it. Only the last few are kept.
  std::shared_ptr<const void>
  shared(std::uint64_t key, const std::function<std::shared_ptr<const void>()>& make) const;

  std::vector<Input<Model>> donors;
  std::vector<std::size_t> layers;

private:
  struct Shelf;
  std::shared_ptr<Memo<std::unique_ptr<Shelf>>> shelf_;
};

/// Empty if the two have the same coordinates, with the same ranges and periods. Else, what
/// differs.
std::optional<std::string> difference_in_inputs(const Model& model, const Problem& problem,
                                                const Op* encoder);

} // namespace strata
