#pragma once

#include "pipeline/slurm_settings.hpp"

#include <map>

namespace strata::slurm {

using ArrayId = std::uint64_t;

struct ArrayRequest {
  std::size_t size;
  /// Arrays that must end well first, or else this one is cancelled; and those that must just end.
  std::vector<ArrayId> after_success, after_end;
  /// Each job runs this, with its index added, and prints to `log_prefix`INDEX.log.
  std::vector<std::string> command;
  std::string log_prefix;
};

struct JobState {
  std::string state;  ///< As squeue has it: "PENDING", "TIMEOUT".
  std::string reason; ///< Why it waits: "Priority".

  bool has_ended() const;
};

/// By array and index.
using JobStates = std::map<std::pair<ArrayId, std::size_t>, JobState>;

/// A command of Slurm's failed. The message has what it said.
class Refusal : public Error {
public:
  enum class Cause {
    busy,          ///< The controller did not answer. It may still have done what was asked.
    too_many_jobs, ///< Fewer jobs may be taken now, and more later.
    lasting        ///< Asking again will not help.
  };

  Refusal(const std::string& message, Cause cause) : Error(message), cause(cause) {}

  Cause cause;
};

/// Slurm's commands, for this user's jobs of one name. All throw Refusal.
class Commands {
public:
  Commands(std::string job_name, SlurmSettings settings)
      : job_name_(std::move(job_name)), settings_(std::move(settings)) {}

  /// All arrays go to the cluster that took the first, since a job can wait only for its own
  /// cluster's.
  ArrayId submit(const ArrayRequest& request);
  /// Slurm forgets a job some minutes after its end.
  JobStates states() const;
  void cancel(ArrayId array) const;
  /// On every cluster that the environment lets `sbatch` choose.
  void cancel_all() const;

private:
  std::vector<std::string> sbatch_arguments(const ArrayRequest& request) const;

  std::string job_name_;
  SlurmSettings settings_;
  std::string cluster_; ///< Empty unless `sbatch` has named one.
};

} // namespace strata::slurm
