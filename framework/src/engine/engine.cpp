#include "engine/engine.hpp"
#include "plugin/call.hpp"
#include "runner/machine.hpp"
#include "runner/scheduler.hpp"
#include "runner/share.hpp"
#include "runner/slurm/dispatcher.hpp"

#include <algorithm>

namespace strata {
namespace {

using Ending = RunResult::Ending;
using State = Outcome::State;

Limits limits_of(const RunOptions& options) {
  if (options.workers == 0U) {
    throw Error(ErrorCode::out_of_range, "A run needs at least one worker.");
  }
  // A login node is shared, so with Slurm it gives only what a job would get.
  const std::size_t usual_workers = options.slurm ? 1 : usable_cores();
  return {.workers = options.workers.value_or(usual_workers),
          .memory = options.memory.value_or(memory_for_tasks * usable_memory()),
          .keep_going = options.keep_going};
}

void require_files(const Study& study) {
  if (study.file.empty()) {
    throw Error(ErrorCode::conflicting_keys,
                "Slurm's jobs read the pipeline's text, so it must come from a file.");
  }
  for (const PlannedTask& task : study.plan.tasks) {
    if (task.plugin->path.empty()) {
      throw Error(ErrorCode::conflicting_keys,
                  "Slurm's jobs cannot see the function of '" + task.plugin->name() +
                      "'. Put it in a file, and name that in the pipeline's `plugins`.",
                  {{"name", task.plugin->name()}});
    }
  }
}

bool may_go_on(const Run& run, const RunOptions& options) {
  return options.keep_going || run.count(State::failed) == 0;
}

} // namespace

RunResult run_study(Study& study, const RunOptions& options, Observer& observer,
                    const StopToken& stop) {
  if (options.slurm) {
    require_files(study);
  }
  const Limits limits = limits_of(options);
  const Cache cache = options.uses_cache ? Cache(options.cache) : Cache();
  study.claim();
  CacheKeys keys(study.plan, cache);
  Run run(keys, study.selected, stop);
  std::optional<Results> results;
  Deliver deliver;
  if (options.results_folder) {
    Results& folder = results.emplace(run, Author{study.file, study.plan, study.overrides},
                                      *options.results_folder);
    deliver = [&folder](std::size_t task) { folder.deliver(task); };
  }

  observer.began(run, limits.workers);
  if (options.slurm) {
    slurm::dispatch(run,
                    {.settings = *options.slurm,
                     .overrides = study.overrides,
                     .stages = study.stages,
                     .program = options.program,
                     .keep_going = options.keep_going},
                    observer);
  }
  // After Slurm, this only reads the cache and draws the reports.
  if (may_go_on(run, options)) {
    execute(run, limits, observer, deliver);
  }
  observer.ended();

  RunResult result{.summary = summarize(run, options.summary_level)};
  if (stop.is_requested()) {
    result.ending = Ending::stopped;
  } else if (!may_go_on(run, options)) {
    result.ending = Ending::failed;
  } else if (results) {
    try {
      result.earlier = results->commit(options.on_committed);
    } catch (const std::exception&) {
      result.ending = Ending::not_written;
      result.write_error = capture_current_error();
    }
  }
  return result;
}

ShardResult run_shard(Study& study, Shard shard, const RunOptions& options, Observer& observer,
                      const StopToken& stop) {
  if (shard.index >= shard.count) {
    throw Error(ErrorCode::out_of_range, "A shard's index must be less than the number of shards.");
  }
  const Plan& plan = study.plan;
  const Limits limits = limits_of(options);
  const Cache cache(options.cache);
  CacheKeys keys(plan, cache);
  study.claim();
  std::vector<std::size_t> left = shard_of(plan, study.selected, shard.index, shard.count);
  ShardResult result{.tasks = left.size()};
  // Other shards store tasks meanwhile, which may let more of this one's run.
  while (!stop.is_requested() && (options.keep_going || !result.has_failed)) {
    const std::vector<std::size_t> runnable = take_runnable(left, keys);
    if (runnable.empty()) {
      break;
    }
    Run run(keys, plan.graph.upstream(runnable), stop);
    observer.began(run, limits.workers);
    execute(run, limits, observer);
    observer.ended();
    result.has_failed = result.has_failed || run.count(State::failed) > 0;
    result.done += std::ranges::count_if(
        runnable, [&](std::size_t task) { return run.outcomes[task].is_done(); });
  }
  result.waiting = left.size();
  return result;
}

} // namespace strata
