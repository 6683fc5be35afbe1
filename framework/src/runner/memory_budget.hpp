#pragma once

#include "pipeline/plan.hpp"

namespace strata {

/// Counts what running tasks are expected to use and what finished ones hold, against a limit. It
/// is for one thread at a time.
class MemoryBudget {
public:
  MemoryBudget(const Plan& plan, double limit);

  /// The bytes that a task is expected to need. Its inputs must have finished.
  double need(std::size_t task) const;
  /// The bytes that are neither booked nor held. It can be negative.
  double available() const { return limit_ - booked_in_all_ - held_in_all_; }
  /// Whether finished tasks hold so much that freeing it comes before speed.
  bool is_crowded() const { return held_in_all_ > limit_ / 2; }

  /// Books what a task needs, as it starts.
  void book(std::size_t task);
  /// Raises a running task's booking towards `bytes`, as far as there is room, and returns it.
  double extend(std::size_t task, double bytes);
  /// Ends a task's booking, and counts its content instead. Call it again when that shrinks.
  void settle(std::size_t task);

private:
  const Plan& plan_;
  double limit_;
  std::vector<double> booked_, held_; ///< By task.
  double booked_in_all_ = 0, held_in_all_ = 0;
};

} // namespace strata
