#include "runner/running_task.hpp"
#include "pipeline/stage_uses.hpp"
#include "plugin/call.hpp"
#include "sdk/core/thread_pool.hpp"

#include <algorithm>

namespace strata {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr std::chrono::seconds shortest_interval(2);
constexpr std::chrono::seconds longest_interval(60);

/// A kill loses about 5% of the work so far, and writing takes at most 2% of the time.
Clock::duration snapshot_interval(Seconds so_far, Seconds to_write) {
  return std::chrono::round<Clock::duration>(std::max(
      std::clamp<Seconds>(so_far / 20, shortest_interval, longest_interval), 50 * to_write));
}

} // namespace

RunningTask::RunningTask(const Run& run, std::size_t task, const std::atomic<bool>& has_failed,
                         ReserveMemory reserve)
    : run_(run), index_(task), task_(run.plan.tasks[task]), has_failed_(has_failed),
      reserve_(std::move(reserve)) {}

double RunningTask::seconds() const {
  return ThreadPool::clock() - start_;
}

double RunningTask::compute() {
  start_ = ThreadPool::clock();
  next_snapshot_ = Clock::now() + shortest_interval;
  try {
    fill_checked(*task_.stage, *task_.value, *this);
  } catch (const std::exception&) {
    run_.plan.require_unchanged_files(index_); // A half-written file would be the real cause.
    throw;
  }
  return seconds();
}

void RunningTask::progress(double done) {
  if (is_stopping()) {
    throw Stopped();
  }
  share.store(done, std::memory_order_relaxed);
}

void RunningTask::resumable_progress(double done, const std::function<Content()>& snapshot) {
  const bool must_stop = is_stopping();
  if (const auto before = Clock::now(); must_stop || before >= next_snapshot_) {
    const Content content = snapshot();
    run_.plan.require_unchanged_files(index_);
    run_.cache.store(Cache::snapshot_key(run_.keys.get_key(index_)), seconds(), content);
    const auto after = Clock::now();
    next_snapshot_ = after + snapshot_interval(Seconds(seconds()), after - before);
  }
  if (must_stop) {
    throw Stopped();
  }
  share.store(done, std::memory_order_relaxed);
}

std::optional<Content> RunningTask::last_snapshot() {
  is_resumable_ = true;
  auto entry = run_.cache.load(Cache::snapshot_key(run_.keys.get_key(index_)));
  if (!entry) {
    return std::nullopt;
  }
  start_ -= entry->seconds;

  return std::move(entry->content);
}

Content RunningTask::shared(const Value& input, const std::string& name,
                            const std::function<Content()>& make) {
  Content content;
  start_ += ThreadPool::timed([&] { content = run_.shared(input, name, make); });
  return content;
}

std::vector<StageUse> RunningTask::stages() const {
  return stages_behind(run_.plan, index_);
}

void RunningTask::drop_snapshot() const {
  if (is_resumable_) {
    run_.cache.remove(Cache::snapshot_key(run_.keys.get_key(index_)));
  }
}

} // namespace strata
