#include <strata/networks/stopping.hpp>

namespace strata {
namespace {

/// A draw is idle unless its loss is under this share of the best before it.
constexpr double progress = 0.99;
constexpr std::size_t most_idle_draws = 12;
constexpr std::size_t most_rejected_steps = 12;

} // namespace

void StoppingRule::declare(Schema& schema) {
  schema
      .add("target_loss", target_,
           "Stop as converged once the loss on newly drawn points is under this.")
      .at_least(0);
}

void StoppingRule::note_draw(double loss) {
  last_ = loss;
  if (loss < progress * best_) {
    best_ = loss;
    idle_draws_ = 0;
  } else {
    ++idle_draws_;
  }
}

void StoppingRule::note_step(bool is_accepted) {
  rejected_steps_ = is_accepted ? 0 : rejected_steps_ + 1;
}

std::optional<std::string> StoppingRule::reason() const {
  if (last_ < target_) {
    return "converged";
  }
  if (idle_draws_ >= most_idle_draws || rejected_steps_ >= most_rejected_steps) {
    return "stalled";
  }
  return std::nullopt;
}

} // namespace strata
