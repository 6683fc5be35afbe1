#pragma once

#include "pipeline/plan.hpp"
#include "runner/cache.hpp"

#include <mutex>

namespace strata {

/// The keys under which a plan's tasks are cached. They are the planned keys, except for a
/// TracedStage and all tasks downstream of it, whose keys also hash the traces. This is the
/// "verifying traces" scheme of build systems: the cache keeps each task's recent traces, and a
/// trace that is still current selects the entry. Any thread may call the methods.
class CacheKeys {
public:
  /// Keeps references to `plan` and `cache`.
  CacheKeys(const Plan& plan, const Cache& cache);

  /// Whether the keys of `task` depend on a trace.
  bool depends_on_trace(std::size_t task) const { return depends_on_trace_[task]; }
  /// Determines the keys of `task`. Returns false if it or an upstream task has no current trace,
  /// and so has to be computed first.
  bool resolve(std::size_t task);
  /// Resolves `task`, and returns whether the cache has its entry.
  bool is_cached(std::size_t task);
  /// Stores the trace of `task`, which has just been computed. Does nothing if it has none.
  void record_trace(std::size_t task);

  /// As the members of PlannedTask. An unresolved task has its planned keys.
  Digest get_key(std::size_t task) const;
  Digest get_work_key(std::size_t task) const;
  Digest get_stored_key(std::size_t task) const;

  /// Makes all processes that use `directory` accept each other's traces without validation. The
  /// jobs of one run need this, since their environments differ. An empty path ends the sharing.
  /// No other thread may use the object during this call.
  void share_traces(std::filesystem::path directory);

  const Plan& plan;
  const Cache& cache;

private:
  /// A hash of the traces of a task and its upstream tasks. Empty if there are none.
  using Suffix = std::string;

  std::optional<Suffix> find_suffix(std::size_t task) const;
  void set_suffix(std::size_t task, const Suffix& suffix);
  void invalidate_users(std::size_t task);
  Digest compute_base_key(std::size_t task) const;
  std::optional<Suffix> find_current_suffix(std::size_t task);
  void publish_suffix(std::size_t task, const Suffix& suffix) const;

  std::vector<bool> depends_on_trace_;
  std::filesystem::path shared_directory_;
  mutable std::mutex mutex_;
  std::map<std::size_t, Suffix> suffixes_; ///< By resolved task.
  std::set<Suffix> outdated_suffixes_;     ///< Of the traces that failed validation.
};

} // namespace strata
