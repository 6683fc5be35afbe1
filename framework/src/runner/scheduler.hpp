#pragma once

#include "runner/observer.hpp"
#include "runner/run.hpp"

namespace strata {

/// The share of the memory at hand that tasks get by default.
inline constexpr double memory_for_tasks = 0.8;

struct Limits {
  std::size_t workers = 1;
  /// Bytes for the running tasks and for what finished ones still hold. A task that would not fit
  /// even if it ran alone fails before it starts.
  double memory = 0;
  bool keep_going = false; ///< After a failure, run all that does not depend on it.
};

/// Called from a worker for each task that is done, while all of its content is still there.
using Deliver = std::function<void(std::size_t task)>;

/// Loads or computes the run's tasks on this machine, and sets their outcomes. A task that is
/// already marked as computed or failed, by a cluster's job, keeps that mark.
void execute(Run& run, const Limits& limits, Observer& observer, const Deliver& deliver = {});

} // namespace strata
