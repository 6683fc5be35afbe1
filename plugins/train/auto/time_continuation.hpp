// Continuation in time: a network is trained on the start of the time interval, up to a horizon
// that advances each time the network is accurate. A horizon is a fraction of the interval.
#pragma once

#include <strata/core/snapshot.hpp>

#include <cmath>
#include <vector>

namespace automatic {

/// The tuning constants of the continuation. A round is the steps between two error measurements.
struct ContinuationOptions {
  // The amount by which the horizon advances.
  double initial_increment = 1.0 / 32;
  double min_increment = 1.0 / 256;
  double max_increment = 0.25;
  /// A round stalls unless its error is under this fraction of the lowest at the current horizon.
  double progress_ratio = 0.9;
  std::size_t max_stall_count = 2; ///< After this many consecutive stalls, the horizon moves.
  /// A stall at an error over this many tolerances is a local minimum, so the horizon moves back.
  double local_minimum_factor = 4;
};
inline constexpr ContinuationOptions continuation_options;

/// The state that one round passes to the next.
struct ContinuationState {
  std::vector<double> weights;
  std::vector<double> best_weights;     ///< Those with `min_error`.
  std::vector<double> accepted_weights; ///< Those that were accepted at `accepted_horizon`.
  double horizon = 1;
  double accepted_horizon = 0;
  double increment = continuation_options.initial_increment;
  // These three are reset whenever the horizon moves.
  double min_error = HUGE_VAL;
  std::size_t round_count = 0;
  std::size_t stall_count = 0; ///< Consecutive stalled rounds.

  /// Saves the state to `snapshot`, or restores it from there.
  void serialize(strata::Snapshot& snapshot);
  /// Records a round that left `weights` with `error`.
  void record_round(double error);
  /// Advances the horizon if the error is within `tolerance` or has stalled, and backtracks from a
  /// local minimum. The new horizon is at least `min_horizon`. Returns whether it was updated.
  bool update_horizon(double tolerance, double min_horizon);
};

} // namespace automatic
