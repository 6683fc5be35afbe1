#pragma once

#include "pipeline/pipeline.hpp"

namespace strata {

/// A stage at one combination of axis values.
struct Instance {
  Assignment at;
  std::size_t task;
};

/// What a reference offers: one of its stage's tasks, under the axes that its pins leave or add.
struct Offer {
  Assignment at;
  std::size_t stage, task;
};

/// One combination of a stage's axes, with what each of its references then gives, in order.
struct Combination {
  Assignment at;
  std::vector<std::vector<const Offer*>> inputs;
};

/// A stage's combinations: the natural join of its own axes with its references' offers, after
/// those are grouped by the axes in `over`, and less what `only` leaves out.
class Expansion {
public:
  /// `instances` are those of every stage so far. Faults leave it without combinations.
  Expansion(const Pipeline& pipeline, const StageSpec& stage,
            const std::vector<std::vector<Instance>>& instances, Diagnostics& diagnostics);

  std::vector<Combination> combinations;
  /// For each reference, the gathered axes that it has.
  std::vector<std::vector<std::size_t>> gathered;

private:
  std::vector<Offer> pinned(std::vector<Offer> offers, const Reference& reference) const;
  void pin_at(const Assignment& other, const std::vector<Offer>& offers, const Reference& reference,
              std::map<Assignment, Offer>& kept) const;
  void join(const std::vector<Offer>& offers, const std::vector<std::size_t>& over);
  bool passes(const Assignment& at) const;
  std::vector<std::size_t> offered_axes() const;
  void add_filters_axes();
  void apply_filters();
  void check_axes(Diagnostics& diagnostics) const;

  const Axes& axes_;
  const StageSpec& stage_;
  std::vector<std::vector<Offer>> offers_;
};

/// The axes that any of these assignments has.
template <class Items> std::vector<std::size_t> axes_in(const Items& items) {
  std::set<std::size_t> found;
  for (const auto& item : items) {
    for (std::size_t axis = 0; axis < item.at.size(); ++axis) {
      if (item.at[axis] != absent) {
        found.insert(axis);
      }
    }
  }
  return {found.begin(), found.end()};
}

} // namespace strata
