#pragma once

#include "pipeline/plan.hpp"
#include "runner/cache_keys.hpp"
#include "runner/stop_token.hpp"

#include <mutex>
#include <unordered_map>

namespace strata {

/// What became of a task.
struct Outcome {
  enum class State { unwanted, waiting, computed, cached, failed, skipped };

  State state = State::unwanted;
  double seconds = 0;         ///< Recorded when it was computed, in this run or an earlier one.
  std::optional<Error> error; ///< Set if and only if it failed.

  bool is_done() const { return state == State::computed || state == State::cached; }
  bool is_missing() const { return state == State::failed || state == State::skipped; }
};

/// One run of some of a plan's tasks.
class Run {
public:
  /// Looks each task up in the cache. It keeps references to all but `selected`.
  Run(CacheKeys& keys, std::vector<std::size_t> selected, const StopToken& stop);

  std::size_t count(Outcome::State state) const;
  /// Whether all of a stage's tasks are in this run.
  bool includes(std::size_t stage) const;
  /// A stage's values that are there, with their labels.
  std::vector<Labelled<Value>> values(std::size_t stage) const;

  std::map<std::uint64_t, double> costs(const Value& value) const;
  std::vector<TaskCaveat> caveats(const Value& value) const;
  /// As `Task::shared` describes it. Any thread may call it.
  Content shared(const Value& value, const std::string& name,
                 const std::function<Content()>& make) const;

  const Plan& plan;
  const std::vector<std::size_t> selected;
  const Cache& cache;
  CacheKeys& keys;
  const StopToken& stop;
  std::vector<Outcome> outcomes; ///< By task.
  /// By task. It is 0 just for those that were in the cache when the run began, or are not in it.
  std::vector<double> expected_seconds;

private:
  std::unordered_map<const Value*, std::size_t> task_of_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::mutex> makers_; ///< Of shared work, by its key.
};

} // namespace strata
