#include "cli/command.hpp"
#include "cli/signals.hpp"
#include "runner/slurm/worker.hpp"

namespace strata::cli {
namespace {

int work(const Arguments& arguments) {
  constexpr unsigned grace_seconds = 20; // Slurm kills 30 s after it asks, by default.
  const StopToken& stop = stop_at_signals(grace_seconds);
  slurm::work(slurm::JobFolder(arguments.words[0]), std::stoul(arguments.words[1]),
              std::stoul(arguments.words[2]), stop);
  return stop.is_requested() ? interrupted : done;
}

} // namespace

Command work_command() {
  return {"work", "DIR ARRAY JOB", "What a Slurm job runs. `run` submits it for you.", 3, 3, {},
          work};
}

} // namespace strata::cli
