#include "runner/scheduler.hpp"
#include "pipeline/size.hpp"
#include "plugin/call.hpp"
#include "runner/memory_budget.hpp"
#include "runner/running_task.hpp"
#include "sdk/core/heap.hpp"
#include "sdk/core/thread_pool.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <mutex>
#include <utility>

namespace strata {
namespace {

using State = Outcome::State;

constexpr auto tick_interval = std::chrono::milliseconds(100);
constexpr double quick_seconds = 0.05;
/// Estimates are rough, so a task that runs alone may go over the limit by this share of it.
constexpr double overdraft = 0.1;
/// Loading an entry takes its bytes and its content, and a table's cells are larger in memory.
constexpr double most_bytes_per_stored_byte = 6;

/// The tasks whose inputs are done.
class ReadyQueue {
public:
  explicit ReadyQueue(const Run& run) : urgency_(run.expected_seconds) {
    // A task is as urgent as the longest chain of work that starts with it.
    std::vector<double> after(urgency_.size());
    for (auto task = run.selected.rbegin(); task != run.selected.rend(); ++task) {
      urgency_[*task] += after[*task];
      for (const std::size_t input : run.plan.graph.inputs(*task)) {
        after[input] = std::max(after[input], urgency_[*task]);
      }
      // Quick tasks go first: they open the way to long ones, and free what their inputs hold.
      if (run.plan.tasks[*task].value->estimate.seconds < quick_seconds) {
        urgency_[*task] = HUGE_VAL;
      }
    }
  }

  bool empty() const { return by_index_.empty(); }
  std::size_t most_urgent() const { return by_urgency_.begin()->second; }
  /// Tasks come after their inputs, so this one is the likeliest to use up what others have made.
  std::size_t furthest_downstream() const { return *by_index_.rbegin(); }

  void add(std::size_t task) {
    by_urgency_.emplace(-urgency_[task], task);
    by_index_.insert(task);
  }

  void remove(std::size_t task) {
    by_urgency_.erase({-urgency_[task], task});
    by_index_.erase(task);
  }

private:
  std::vector<double> urgency_;
  std::set<std::pair<double, std::size_t>> by_urgency_;
  std::set<std::size_t> by_index_;
};

/// A task's memory as it starts.
struct Room {
  double needed, available;
};

class Scheduler {
public:
  Scheduler(Run& run, const Limits& limits, Observer& observer, const Deliver& deliver)
      : run_(run), plan_(run.plan), limits_(limits), observer_(observer), deliver_(deliver),
        ready_(run), memory_(plan_, limits.memory), unmet_(plan_.tasks.size()),
        holds_(plan_.tasks.size(), 1), workers_(limits.workers) {
    for (const std::size_t task : run.selected) {
      for (const std::size_t input : plan_.graph.inputs(task)) {
        ++unmet_[task];
        ++holds_[input];
      }
      if (unmet_[task] == 0) {
        ready_.add(task);
      }
    }
  }

  void run() {
    std::unique_lock lock(mutex_);
    start_what_fits();
    while (!idle_.wait_for(lock, tick_interval, [this] { return running_.empty(); })) {
      Shares shares;
      for (const auto& [index, task] : running_) {
        shares[index] = task.share;
      }
      observer_.tick(shares);
    }
  }

private:
  void start_what_fits() {
    if (has_failed_ || run_.stop.is_requested()) {
      return;
    }
    while (!ready_.empty() && running_.size() < limits_.workers) {
      const std::size_t index =
          memory_.is_crowded() ? ready_.furthest_downstream() : ready_.most_urgent();
      const Room room{.needed = memory_.need(index), .available = memory_.available()};
      if (room.needed > room.available && !running_.empty()) {
        return;
      }
      start(index, room);
    }
  }

  void start(std::size_t index, Room room) {
    const auto reserve = [this, index](double bytes) {
      const std::lock_guard lock(mutex_);
      return memory_.extend(index, bytes);
    };
    ready_.remove(index);
    memory_.book(index);
    RunningTask& task =
        running_.try_emplace(index, run_, index, has_failed_, reserve).first->second;
    observer_.started(index);
    workers_.post([this, index, room, &task] {
      const Outcome outcome = attempt(index, task, room);
      return_freed_memory(room.needed);
      finish(index, outcome);
    });
  }

  void require_room(Room room) const {
    if (room.needed <= room.available + overdraft * limits_.memory) {
      return;
    }
    const double held = limits_.memory - room.available;
    std::string beside;
    if (held >= mebibyte) {
      beside = fmt::format(", beside {} that finished tasks hold", size_text(held));
    }
    throw Error(ErrorCode::limit_exceeded,
                fmt::format("It cannot fit in the {} of memory that tasks may use: it needs about "
                            "{}{}. Raise --memory, or make the work smaller.",
                            size_text(limits_.memory), size_text(room.needed), beside),
                {{"limit", size_text(limits_.memory)}, {"value", size_text(room.needed)}});
  }

  std::optional<Entry> load(std::size_t index, Room room) const {
    if (!run_.keys.resolve(index)) {
      return std::nullopt;
    }
    const Digest key = run_.keys.get_stored_key(index);
    if (room.needed > room.available) {
      const auto stored = static_cast<double>(run_.cache.size(key));
      if (stored == 0) {
        return std::nullopt;
      }
      require_room({std::min(room.needed, most_bytes_per_stored_byte * stored), room.available});
    }
    return run_.cache.load(key);
  }

  /// For a stage that scores apart, once its work is there: loads the scores, or makes them.
  void obtain_scores(std::size_t index, RunningTask& running) const {
    const PlannedTask& task = plan_.tasks[index];
    if (!task.stage->scores_apart()) {
      return;
    }
    // The checkpoints are in the work's entry, and are not stored twice.
    Content& content = task.value->content;
    std::optional<Entry> scored = run_.cache.load(run_.keys.get_key(index));
    if (!scored) {
      score_checked(*task.stage, *task.value, running);
      plan_.require_unchanged_files(index);
    }
    std::vector<Weights> checkpoints = std::exchange(content.checkpoints, {});
    if (scored) {
      content = std::move(scored->content);
    } else {
      run_.cache.store(run_.keys.get_key(index), 0, content);
    }
    content.checkpoints = std::move(checkpoints);
  }

  Outcome obtain(std::size_t index, RunningTask& running, Room room) const {
    const PlannedTask& task = plan_.tasks[index];
    const Outcome& elsewhere = run_.outcomes[index];
    if (elsewhere.state == State::failed) {
      return elsewhere;
    }
    const bool has_inputs =
        std::ranges::all_of(plan_.graph.inputs(index),
                            [this](std::size_t input) { return run_.outcomes[input].is_done(); });
    if (!has_inputs && task.value->kind() != Kind::report) {
      return {State::skipped};
    }
    plan_.require_unchanged_files(index);
    if (auto entry = has_inputs ? load(index, room) : std::nullopt) {
      task.value->content = std::move(entry->content);
      return {elsewhere.state == State::computed ? State::computed : State::cached, entry->seconds};
    }
    require_room(room);
    const double seconds = running.compute();
    plan_.require_unchanged_files(index);
    if (has_inputs) {
      run_.keys.record_trace(index);
      run_.cache.store(run_.keys.get_stored_key(index), seconds, task.value->content);
      running.drop_snapshot();
    }
    return {State::computed, seconds};
  }

  Outcome attempt(std::size_t index, RunningTask& running, Room room) const {
    try {
      Outcome outcome = obtain(index, running, room);
      if (!outcome.is_done()) {
        return outcome;
      }
      obtain_scores(index, running);
      if (deliver_) {
        deliver_(index);
      }
      return outcome;
    } catch (const Stopped&) {
      return {State::waiting};
    } catch (...) {
      plan_.tasks[index].value->content = {};
      if (run_.stop.is_requested()) {
        return {State::waiting};
      }
      return {.state = State::failed, .error = capture_current_error()};
    }
  }

  void finish(std::size_t index, const Outcome& outcome) {
    const std::lock_guard lock(mutex_);
    running_.erase(index);
    memory_.settle(index);
    run_.outcomes[index] = outcome;
    if (outcome.state != State::waiting) {
      observer_.finished(index);
      if (outcome.is_missing() && !limits_.keep_going) {
        has_failed_ = true;
      }
      queue_users(index);
      // A view keeps its inputs until it is itself released. Others need them only to run.
      if (!plan_.tasks[index].is_view()) {
        release_inputs(index);
      }
      release(index);
    }
    start_what_fits();
    if (running_.empty()) {
      idle_.notify_all();
    }
  }

  void queue_users(std::size_t index) {
    for (const std::size_t user : plan_.graph.users(index)) {
      if (unmet_[user] == 0) {
        continue; // It is not in this run.
      }
      --unmet_[user];
      if (unmet_[user] == 0) {
        ready_.add(user);
      }
    }
  }

  void release_inputs(std::size_t index) {
    for (const std::size_t input : plan_.graph.inputs(index)) {
      release(input);
    }
  }

  /// Tables, verdicts and caveats stay for the end of the run.
  void release(std::size_t index) {
    --holds_[index];
    if (holds_[index] > 0) {
      return;
    }
    plan_.tasks[index].value->release();
    memory_.settle(index);
    if (plan_.tasks[index].is_view()) {
      release_inputs(index);
    }
  }

  Run& run_;
  const Plan& plan_;
  const Limits& limits_;
  Observer& observer_;
  const Deliver& deliver_;
  ReadyQueue ready_;
  MemoryBudget memory_;
  std::vector<std::size_t> unmet_; ///< By task: its inputs that have not finished.
  std::vector<std::size_t> holds_; ///< By task: itself and its users, while they need its content.
  std::map<std::size_t, RunningTask> running_;
  std::atomic<bool> has_failed_ = false; ///< Never with `keep_going`.
  std::mutex mutex_;
  std::condition_variable idle_;
  ThreadPool workers_; ///< Last, so that its threads end before anything that they use.
};

} // namespace

void execute(Run& run, const Limits& limits, Observer& observer, const Deliver& deliver) {
  Scheduler(run, limits, observer, deliver).run();
}

} // namespace strata
