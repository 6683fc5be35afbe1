#pragma once

#include "runner/slurm/job_folder.hpp"
#include "runner/stop_token.hpp"

namespace strata::slurm {

/// Does one job of an array, on a cluster's node: plans again, computes the job's tasks into the
/// cache, and keeps the job's journal. A task that fails is an event there, and no fault of the
/// job. It changes the working folder, so it needs a process of its own.
void work(const JobFolder& folder, std::size_t array, std::size_t job, const StopToken& stop);

} // namespace strata::slurm
