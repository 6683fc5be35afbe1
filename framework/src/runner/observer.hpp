#pragma once

#include <cstddef>
#include <map>
#include <string>

namespace strata {

class Run;

/// Each running task, with the share of it that is done.
using Shares = std::map<std::size_t, double>;

/// Hears how a run goes, from one thread at a time, which need not be the caller's. It must not
/// throw. This base ignores everything.
class Observer {
public:
  virtual ~Observer() = default;

  /// Tasks are indices into this run's plan and outcomes. It may be read in the calls that follow,
  /// up to `ended`. A shard has several runs, one after another.
  virtual void began(const Run& /*run*/, std::size_t /*workers*/) {}
  virtual void started(std::size_t /*task*/) {}
  /// The task's outcome has been set. On a cluster a task may be told twice.
  virtual void finished(std::size_t /*task*/) {}
  /// About ten times a second.
  virtual void tick(const Shares& /*running*/) {}
  /// In place of `tick`, while a cluster runs nothing.
  virtual void waiting(const std::string& /*reason*/) {}
  /// Something that the user should know, as a sentence.
  virtual void note(const std::string& /*text*/) {}
  /// No more tasks run. It is not called if the run ends by an exception.
  virtual void ended() {}
};

} // namespace strata
