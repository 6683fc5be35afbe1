#pragma once

#include "runner/observer.hpp"
#include "runner/run.hpp"

namespace strata::slurm {

struct Submission {
  SlurmSettings settings;
  /// The `--set`s that the plan was made with, and the stages that were asked for, if not all.
  std::vector<std::string> overrides, stages;
  std::vector<std::string> program; ///< What starts strata in a job. If empty, the usual program.
  bool keep_going = false;
};

/// Has Slurm compute into the cache all of a run that is handed out, and marks those tasks as
/// computed or failed. It cancels its jobs if it ends early: when it is asked to stop, or at a
/// failure without `keep_going`. What Slurm refuses is offered again while any job lives. After
/// that, a refusal that lasts is thrown as an Error.
void dispatch(Run& run, const Submission& submission, Observer& observer);

} // namespace strata::slurm
