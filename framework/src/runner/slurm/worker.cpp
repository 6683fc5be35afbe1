#include "runner/slurm/worker.hpp"
#include "pipeline/extends.hpp"
#include "plugin/call.hpp"
#include "runner/machine.hpp"
#include "runner/scheduler.hpp"
#include "runner/share.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>

namespace strata::slurm {
namespace {

using Append = std::function<void(const Event&)>;

class Journal : public Observer {
public:
  Journal(const Run& run, const std::vector<std::size_t>& own, const Append& append)
      : run_(run), own_(own), append_(append) {}

  void started(std::size_t task) override {
    if (is_own(task)) {
      append_({Event::Type::running, key(task)});
    }
  }

  void finished(std::size_t task) override {
    const Outcome& outcome = run_.outcomes[task];
    if (outcome.state == Outcome::State::failed) {
      append_({Event::Type::failed, key(task), 0, outcome.error});
    } else if (outcome.state == Outcome::State::computed || (outcome.is_done() && is_own(task))) {
      append_({Event::Type::done, key(task)});
    }
  }

  void tick(const Shares& running) override {
    const auto now = std::chrono::steady_clock::now();
    if (now - last_ <
        std::max<std::chrono::nanoseconds>(std::chrono::seconds(1), (now - start_) / 50)) {
      return;
    }
    last_ = now;
    for (const auto& [task, share] : running) {
      if (is_own(task)) {
        append_({Event::Type::running, key(task), std::isfinite(share) ? share : 0});
      }
    }
  }

private:
  bool is_own(std::size_t task) const { return std::ranges::binary_search(own_, task); }
  std::string key(std::size_t task) const { return run_.plan.tasks[task].key.hex(); }

  const Run& run_;
  const std::vector<std::size_t>& own_;
  const Append& append_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now(), last_ = start_;
};

/// Throws Error, having run nothing, if the plan here is not the one that was submitted.
void compute(const JobFolder& folder, const JobFolder::Keys& keys, const Append& append,
             const StopToken& stop) {
  const Orders orders = folder.read_orders();
  const std::filesystem::path trace_directory = absolute(folder.get_trace_directory());
  std::filesystem::current_path(orders.working_folder);
  Registry registry = Registry::standard();
  const Plan plan(orders.pipeline.name, merge_document(orders.pipeline, orders.overrides), registry,
                  orders.stages);
  const std::set<std::string> wanted(keys.begin(), keys.end());
  std::vector<std::size_t> own = plan.select({});
  std::erase_if(own,
                [&](std::size_t task) { return !wanted.contains(plan.tasks[task].key.hex()); });
  if (own.size() != wanted.size()) {
    throw Error(
        "A file that it reads, a plugin or strata itself is not the same on the node, or has "
        "changed since the run began.");
  }
  const Cache cache(orders.cache);
  CacheKeys cache_keys(plan, cache);
  cache_keys.share_traces(trace_directory);
  const std::vector<std::size_t> runnable = take_runnable(own, cache_keys);
  Run run(cache_keys, plan.graph.upstream(runnable), stop);
  Journal journal(run, runnable, append);
  const double memory = orders.memory > 0 ? orders.memory : usable_memory();
  execute(run, {.workers = orders.cores, .memory = memory_for_tasks * memory, .keep_going = true},
          journal);
}

} // namespace

void work(const JobFolder& folder, std::size_t array, std::size_t job, const StopToken& stop) {
  const Append append = [&](const Event& event) { folder.append(array, job, event); };
  const JobFolder::Keys keys = folder.read_job(array, job);
  try {
    compute(folder, keys, append, stop);
  } catch (const std::exception&) {
    const Error error = capture_current_error();
    append({Event::Type::failed, keys.at(0), 0,
            Error(error, fmt::format("Its job refused to run. {}", error.what()))});
    for (const std::string& key : std::span(keys).subspan(1)) {
      append({Event::Type::failed, key, 0, Error(error, "Its job refused to run.")});
    }
  }
  if (!stop.is_requested()) {
    append({Event::Type::end});
  }
}

} // namespace strata::slurm
