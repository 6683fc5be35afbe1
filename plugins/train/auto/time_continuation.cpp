#include "time_continuation.hpp"

#include <algorithm>

namespace automatic {

void ContinuationState::serialize(strata::Snapshot& snapshot) {
  snapshot.carry(weights, best_weights, accepted_weights, horizon, accepted_horizon, increment,
                 min_error, round_count, stall_count);
}

void ContinuationState::record_round(double error) {
  ++round_count;
  stall_count = error < continuation_options.progress_ratio * min_error ? 0 : stall_count + 1;
  if (error < min_error) {
    min_error = error;
    best_weights = weights;
  }
}

bool ContinuationState::update_horizon(double tolerance, double min_horizon) {
  const ContinuationOptions& options = continuation_options;
  const bool has_stalled = stall_count >= options.max_stall_count;
  const bool can_backtrack =
      increment > options.min_increment && accepted_horizon + increment / 2 >= min_horizon;
  if (has_stalled && min_error > options.local_minimum_factor * tolerance && can_backtrack) {
    weights = accepted_weights;
    increment /= 2;
  } else if (horizon < 1 && (min_error <= tolerance || has_stalled || horizon < min_horizon)) {
    accepted_weights = weights;
    accepted_horizon = horizon;
    increment = round_count == 1 ? std::min(2 * increment, options.max_increment) : increment;
  } else {
    return false;
  }
  horizon = std::min(1.0, std::max(accepted_horizon + increment, min_horizon));
  min_error = HUGE_VAL;
  round_count = stall_count = 0;
  return true;
}

} // namespace automatic
