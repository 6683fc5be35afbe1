#pragma once

#include "pipeline/expansion.hpp"
#include "pipeline/watched_file.hpp"

namespace strata {

/// One piece of work. Instances that have the same key share it.
struct PlannedTask {
  const Plugin* plugin;
  Setting::Map parameters; ///< Those that differ from their defaults, and all files.
  /// The id says what is computed, and seeds its random streams. The key adds the code that
  /// computes it and all that it rests on, and names its entry in the cache.
  Digest id, key;
  /// The key, less all that only scores, such as a problem's known solution. Training rests on
  /// this.
  Digest work_key;
  std::unique_ptr<AnyStage> stage;
  std::shared_ptr<Value> value;
  std::size_t stage_index, instance; ///< The first that needed it.
  std::vector<std::size_t> files;    ///< Those that its parameters name, among the plan's.

  std::vector<std::size_t> control_inputs; ///< In order: the tasks that it takes only as controls.

  /// The entry that holds its work. A stage that scores apart has its scores in another, under
  /// `key`.
  const Digest& stored_key() const { return stage->scores_apart() ? work_key : key; }

  /// A view reads its inputs on demand, and is made again wherever it is needed.
  bool is_view() const {
    const Kind kind = value->kind();
    return !plugin->is_script &&
           (kind == Kind::problem || kind == Kind::network || kind == Kind::activations);
  }
};

/// A checked pipeline as a graph of tasks, each with its value's outline.
class Plan {
  Diagnostics diagnostics_;

public:
  /// Throws BadPipeline with every fault that can be found. If any stages are `wanted`, only they
  /// and those that they need are checked and planned, and the others have no instances.
  Plan(const std::filesystem::path& file, Node document, Registry& registry,
       const std::vector<std::string>& wanted = {});

  /// The tasks of the named stages and all that they need, in an order in which they can run. With
  /// no names, all tasks. Throws Error at an unknown name.
  std::vector<std::size_t> select(const std::vector<std::string>& stage_names) const;

  const std::string& name(std::size_t stage) const { return pipeline.stages[stage].name; }
  Labels labels(std::size_t stage, const Instance& instance) const {
    return pipeline.axes.labels(stage_axes[stage], instance.at);
  }
  Labels labels(const PlannedTask& task) const {
    return labels(task.stage_index, instances[task.stage_index][task.instance]);
  }
  /// "'trained' (kind.name) at x=0.6, seed=1"
  std::string describe(std::size_t task) const;
  /// Throws Error if a file that the task may read, itself or through its inputs, has changed since
  /// it was hashed.
  void require_unchanged_files(std::size_t task) const;

  const Pipeline pipeline;
  std::vector<std::vector<Instance>> instances;     ///< By stage, sorted by their axes.
  std::vector<std::vector<std::size_t>> stage_axes; ///< By stage.
  std::vector<PlannedTask> tasks;                   ///< Each after its inputs.
  Dag graph;                                        ///< Of the tasks.
  std::vector<WatchedFile> files;                   ///< All that the tasks read.
};

} // namespace strata
