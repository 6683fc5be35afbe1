#pragma once

#include "runner/observer.hpp"
#include "runner/run.hpp"

namespace strata::slurm {

/// Where each of a run's tasks stands on its way through the cluster.
class Ledger {
public:
  struct Passage {
    std::optional<std::size_t> array; ///< While it is in a job that is not over.
    bool is_alone = false;            ///< It may have killed a job, so it shares none.
    std::size_t losses = 0;           ///< In a row, with no gain between them.
    double saved_seconds = 0;
  };

  /// Marks the tasks that are in the cache.
  Ledger(Run& run, Observer& observer);

  Passage& operator[](std::size_t task) { return passages_[task]; }
  std::optional<std::size_t> find(const std::string& key) const;
  /// The first outcome stands.
  void conclude(std::size_t task, const Outcome& outcome);
  /// Counts a lost job against a task, and returns its losses in a row.
  std::size_t count_loss(std::size_t task);

  bool is_busy() const;
  bool has_inputs(std::size_t task) const;
  /// The tasks that still need a job, a stage at a time, each stage after its inputs.
  std::vector<std::vector<std::size_t>> unsubmitted() const;
  /// The arrays that are still to compute something that these tasks need.
  std::set<std::size_t> arrays_before(const std::vector<std::size_t>& tasks) const;

private:
  Run& run_;
  const Plan& plan_;
  Observer& observer_;
  std::vector<Passage> passages_;
  std::map<std::string, std::size_t> task_of_key_;
};

} // namespace strata::slurm
