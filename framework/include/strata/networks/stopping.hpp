#pragma once

#include <strata/core/schema.hpp>
#include <strata/core/snapshot.hpp>

#include <cmath>

namespace strata {

/// Tells when a trainer that keeps its points for several steps has converged or stalled. It goes
/// by the loss on points that were just drawn, since the trainer fits those that it has seen.
class StoppingRule {
public:
  /// Makes the loss that counts as converged the parameter `target_loss`.
  void declare(Schema& schema);

  /// Call it with the loss on each new draw of points, before any step on them.
  void note_draw(double loss);
  /// Call it after each step, with whether that lowered the loss.
  void note_step(bool is_accepted);
  /// "converged" or "stalled", once it is so.
  std::optional<std::string> reason() const;

  void carry(Snapshot& snapshot) { snapshot.carry(last_, best_, idle_draws_, rejected_steps_); }

private:
  double target_ = 1e-20;
  double last_ = HUGE_VAL, best_ = HUGE_VAL;
  std::size_t idle_draws_ = 0, rejected_steps_ = 0;
};

} // namespace strata
