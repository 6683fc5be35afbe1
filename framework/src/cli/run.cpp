#include "cli/json_output.hpp"
#include "cli/pipeline_options.hpp"
#include "cli/program.hpp"
#include "cli/signals.hpp"
#include "cli/summary.hpp"
#include "runner/progress.hpp"

#include <fmt/format.h>

#include <sstream>

#include <strata/core/words.hpp>

namespace strata::cli {
namespace {

/// How long a run may take to stop. Cancelling jobs waits for Slurm's controller.
constexpr unsigned local_grace_seconds = 1;
constexpr unsigned slurm_grace_seconds = 30;

/// Throws Error at options that do not go together.
bool is_on_slurm(const Arguments& arguments) {
  const std::string executor = arguments.has("executor") ? arguments.text("executor") : "local";
  if (executor != "local" && executor != "slurm") {
    throw Error(ErrorCode::out_of_range,
                fmt::format("--executor is local or slurm, not '{}'.", executor),
                {{"name", "--executor"}, {"value", executor}});
  }
  for (const char* option : {"partition", "account", "time"}) {
    if (arguments.has(option) && executor != "slurm") {
      throw Error(ErrorCode::conflicting_keys, fmt::format("--{} needs --executor slurm.", option),
                  {{"name", fmt::format("--{}", option)}});
    }
  }
  if (arguments.has("shard") && (executor == "slurm" || arguments.has("json"))) {
    throw Error(ErrorCode::conflicting_keys,
                "--shard only fills the cache, so it takes neither --executor slurm nor --json.",
                {{"name", "--shard"}});
  }
  return executor == "slurm";
}

SlurmSettings with_flags(SlurmSettings settings, const Arguments& arguments) {
  for (const char* option : {"partition", "account", "time", "memory"}) {
    if (arguments.has(option)) {
      settings.set(option, {arguments.text(option)});
    }
  }
  settings.cores = arguments.count("jobs", settings.cores);
  return settings;
}

RunOptions options_of(const Arguments& arguments) {
  RunOptions options{.cache = arguments.text("cache"), .keep_going = arguments.has("keep-going")};
  if (arguments.has("jobs")) {
    options.workers = arguments.count("jobs", 1);
  }
  if (arguments.has("memory")) {
    options.memory = arguments.size("memory", 0);
  }
  return options;
}

Shard parse_shard(const std::string& text) {
  std::istringstream stream(text);
  int number = 0;
  int count = 0;
  if (!(stream >> number) || stream.get() != '/' || !(stream >> count) || !stream.eof() ||
      number < 1 || number > count) {
    throw Error(ErrorCode::out_of_range,
                fmt::format("--shard takes I/N, with I from 1 to N, not '{}'.", text),
                {{"name", "--shard"}, {"value", text}});
  }
  return {.index = static_cast<std::size_t>(number - 1), .count = static_cast<std::size_t>(count)};
}

int run_one_shard(Study& study, const std::string& shard, const RunOptions& options) {
  const StopToken& stop = stop_at_signals(local_grace_seconds);
  Progress progress;
  const ShardResult result = run_shard(study, parse_shard(shard), options, progress, stop);
  if (stop.is_requested()) {
    return interrupted;
  }
  const bool waits = result.waiting > 0;
  fmt::print(stderr,
             "Shard {}: {} of its {} tasks are in the cache{}. When all shards have ended, {}run "
             "without --shard to finish and write the results.\n",
             shard, result.done, result.tasks,
             waits ? fmt::format(", and {} wait for other shards' tasks", result.waiting) : "",
             waits ? "run them again, or " : "");
  return result.has_failed ? task_failed : done;
}

std::string tally_text(const Summary& summary, double seconds) {
  std::string text = fmt::format("{} computed and {} from the cache",
                                 counted(summary.computed, "task"), summary.cached);
  if (!summary.failures.empty()) {
    text +=
        fmt::format("; {} failed, and {} needed those", summary.failures.size(), summary.skipped);
  }
  return fmt::format("{}, in {}.\n", text, duration_text(seconds));
}

int run(const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  const bool on_slurm = is_on_slurm(arguments);
  RunOptions options = options_of(arguments);
  OpenPipeline study(arguments);
  if (arguments.has("shard")) {
    return run_one_shard(study, arguments.text("shard"), options);
  }
  options.results_folder = study.out;
  const bool prints_json = arguments.has("json");
  options.summary_level = prints_json ? SummaryLevel::detailed : SummaryLevel::brief;
  if (on_slurm) {
    options.slurm = with_flags(study.plan.pipeline.slurm, arguments);
    options.program = job_program;
  }
  const StopToken& stop = stop_at_signals(on_slurm ? slurm_grace_seconds : local_grace_seconds);
  Progress progress;
  const RunResult result = run_study(study, options, progress, stop);
  if (result.ending == RunResult::Ending::stopped) {
    return interrupted;
  }
  const Summary& summary = result.summary;
  const bool has_results = result.ending == RunResult::Ending::finished;
  if (result.ending == RunResult::Ending::failed) {
    fmt::print(stderr, "The results folder is as it was, and finished tasks are in the cache. With "
                       "-k, all that does not depend on a failed task runs.\n");
  } else {
    fmt::print(stderr, "{}", folder_text(result));
  }
  if (has_results) {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    fmt::print(stderr, "{}", tally_text(summary, elapsed.count()));
  }
  if (prints_json) {
    fmt::print("{}", format_run_json(result, study.notes, study.out));
  } else if (has_results) {
    fmt::print("{}", summary_text(summary, study.out));
  }
  return has_results && summary.failures.empty() ? done : task_failed;
}

} // namespace

Command run_command() {
  return {
      "run",
      "FILE [STAGE]...",
      "Run what is not cached, and write the results.",
      1,
      any_number,
      {out_option,
       {"jobs,j", "N", "Cores to use. By default, all that this process may."},
       {"memory", "SIZE", "Memory that the run keeps within. By default, 80% of what there is."},
       set_option,
       cache_option,
       {"keep-going,k", "", "After a failure, run all that does not depend on it."},
       json_option,
       {"executor", "NAME",
        "local, or slurm to submit the work as jobs. -j and --memory are then each job's."},
       {"partition", "NAME", "Slurm's partition."},
       {"account", "NAME", "Slurm's account."},
       {"time", "TIME", "The time limit of each Slurm job, such as 2:00:00."},
       {"shard", "I/N", "Only compute the Ith of N shares of the tasks into the cache."}},
      run};
}

} // namespace strata::cli
