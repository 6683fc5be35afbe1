#pragma once

#include <strata/core/setting.hpp>
#include <strata/core/value.hpp>

#include <functional>
#include <map>

namespace strata {

/// A caveat, with the task that it comes from.
struct TaskCaveat {
  std::string stage;
  Labels labels;
  Caveat caveat;
};

/// A stage as the pipeline resolves it.
struct StageUse {
  struct Instance {
    Labels labels;
    std::string plugin;
    Setting::Map parameters; ///< With the defaults.
    Input<Value> value;      ///< Only its outline is sure to be there.
  };

  std::string name, title;
  std::vector<Instance> tasks;
};

/// What a running stage may ask of the runner.
class Task {
public:
  virtual ~Task() = default;

  /// Tells what share of the work is done. It throws if the run is stopping, so call it often.
  virtual void progress(double share) = 0;
  /// The same, for work that can go on from where it was. Every few seconds, and when the run is
  /// stopping, the runner stores what `snapshot` returns.
  virtual void resumable_progress(double share, const std::function<Content()>& /*snapshot*/) {
    progress(share);
  }
  /// The last snapshot that an earlier run of this task stored.
  virtual std::optional<Content> last_snapshot() { return std::nullopt; }

  /// Work on one of the inputs, however indirect, that many tasks need. The first to ask for it by
  /// this name calls `make`, the others wait, and the cache keeps it. Its key has the code of the
  /// library that defines `make`. It is in no task's time.
  virtual Content shared(const Value& /*input*/, const std::string& /*name*/,
                         const std::function<Content()>& make) {
    return make();
  }

  /// The recorded compute seconds of an input and of every task that it was made from, by id.
  virtual std::map<std::uint64_t, double> costs(const Value& input) const = 0;

  /// The caveats that hold for an input or for the task's own value, with those that it inherits.
  virtual std::vector<TaskCaveat> caveats(const Value& input) const = 0;
  /// For reporters: the pipeline's title.
  virtual std::string title() const = 0;
  /// For reporters: all stages that the inputs are made from, each after its own inputs.
  virtual std::vector<StageUse> stages() const { return {}; }

  /// For work that goes faster with more memory than its `estimate.bytes`. Asks for `bytes` in all,
  /// and returns how many of them the task may use until it ends. That varies from run to run, so
  /// the result must not depend on it.
  virtual double reserve_memory(double bytes) { return bytes; }
};

/// Sentences that say which tasks have caveats, why, and what to do. Long lists are cut short.
std::vector<std::string> describe(const std::vector<TaskCaveat>& caveats);

} // namespace strata
