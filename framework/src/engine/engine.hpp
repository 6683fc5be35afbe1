// Runs studies, for the command line and for other front ends. It prints nothing, handles no signal
// and keeps no state of its own, so several runs may go on in one process, each in its own thread.
#pragma once

#include "engine/study.hpp"
#include "engine/summary.hpp"
#include "runner/observer.hpp"
#include "runner/results.hpp"

namespace strata {

struct RunOptions {
  std::optional<std::filesystem::path> results_folder; ///< Without one, only the cache is written.
  std::string cache; ///< If empty: STRATA_CACHE, or else the user's cache folder.
  bool uses_cache = true;
  std::optional<std::size_t> workers; ///< By default, all the cores that this process may use.
  std::optional<double> memory;       ///< In bytes. By default, 80% of what this process may use.
  bool keep_going = false;            ///< After a failure, run all that does not depend on it.
  /// With these, Slurm computes the tasks, and this process draws the reports. The study must have
  /// a file.
  std::optional<SlurmSettings> slurm;
  /// The command that starts strata in a job. By default, this installation's program.
  std::vector<std::string> program;
  Results::CommitCallback on_committed; ///< Optional. See `Results::commit`.
  SummaryLevel summary_level = SummaryLevel::brief;
};

struct RunResult {
  enum class Ending {
    finished,   ///< The results are written. With `keep_going`, some tasks may have failed.
    failed,     ///< A task failed, and the results folder is as it was.
    stopped,    ///< On request. The results folder is as it was.
    not_written ///< The tasks ran, but the results could not be put in place.
  };

  Ending ending = Ending::finished;
  std::optional<Error> write_error; ///< Set if and only if the ending is `not_written`.
  Summary summary;
  EarlierResults earlier;
};

/// Runs what is not cached, and writes the results. However it ends, the finished tasks are in the
/// cache. Throws Error before any work if the results folder may not be written, and if Slurm
/// refuses the jobs for good.
RunResult run_study(Study& study, const RunOptions& options, Observer& observer,
                    const StopToken& stop);

/// The `index`th, from 0, of `count` even shares of every stage.
struct Shard {
  std::size_t index = 0, count = 1;
};

struct ShardResult {
  std::size_t tasks = 0;   ///< All that fall to the shard.
  std::size_t done = 0;    ///< Those of them that are now in the cache.
  std::size_t waiting = 0; ///< Those whose inputs other shards have not yet stored.
  bool has_failed = false;
};

/// Computes a shard's tasks into the cache. It neither writes results nor uses Slurm.
ShardResult run_shard(Study& study, Shard shard, const RunOptions& options, Observer& observer,
                      const StopToken& stop);

} // namespace strata
