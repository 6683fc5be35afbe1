#pragma once

#include "runner/run.hpp"

#include <chrono>

namespace strata {

/// What `progress` throws when the run is stopping. It is no Error, so that a plugin's handlers let
/// it pass.
struct Stopped {};

/// The runner's side of one task while it is computed. It keeps the task's snapshots in the cache.
class RunningTask : public Task {
public:
  /// Books up to so many bytes for the task in all, and returns how many it has.
  using ReserveMemory = std::function<double(double bytes)>;

  RunningTask(const Run& run, std::size_t task, const std::atomic<bool>& has_failed,
              ReserveMemory reserve);

  /// Fills the task's value. Returns the seconds that it took, with those of a run that it resumed.
  double compute();
  /// Call it once the finished task is stored.
  void drop_snapshot() const;

  void progress(double done) override;
  void resumable_progress(double done, const std::function<Content()>& snapshot) override;
  std::optional<Content> last_snapshot() override;
  Content shared(const Value& input, const std::string& name,
                 const std::function<Content()>& make) override;
  std::map<std::uint64_t, double> costs(const Value& input) const override {
    return run_.costs(input);
  }
  std::vector<TaskCaveat> caveats(const Value& input) const override { return run_.caveats(input); }
  std::string title() const override { return run_.plan.pipeline.title; }
  std::vector<StageUse> stages() const override;
  double reserve_memory(double bytes) override { return reserve_(bytes); }

  std::atomic<double> share = 0;

private:
  double seconds() const;
  bool is_stopping() const { return has_failed_ || run_.stop.is_requested(); }

  const Run& run_;
  std::size_t index_;
  const PlannedTask& task_;
  const std::atomic<bool>& has_failed_; ///< Another task's failure ends the run.
  ReserveMemory reserve_;
  double start_ = 0;
  std::chrono::steady_clock::time_point next_snapshot_;
  bool is_resumable_ = false;
};

} // namespace strata
