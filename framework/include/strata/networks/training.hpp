#pragma once

#include <strata/networks/objective.hpp>
#include <strata/networks/scoring.hpp>

#include <cmath>

namespace strata {

/// What a training starts from.
struct TrainingStart {
  Input<Problem> problem;
  Input<Network> network; ///< A plain network, a graft or a model.
  std::int64_t seed = 1;
  bool thaw = false; ///< Frees the layers that a graft froze.

  /// For the outline: fits the network to the problem, and says of each block whether it is free
  /// and where it comes from. Throws ParameterError if they do not fit.
  void outline(Model& model) const;
  /// The source of its starting weights and its points. A trainer's own parameters are not in it,
  /// so that trainers can be compared from one start.
  Random random() const;
};

/// One run of a trainer: where it starts, and the record of where it goes.
class Training {
public:
  Training(Model& model, Task& task, std::size_t steps, const TrainingStart& from);

  /// Lets an interrupted training go on. Call it before the first step, with a function that has
  /// the snapshot `carry` all that one step hands to the next. If an earlier run left a snapshot,
  /// that is restored. Returns the number of steps already taken. The function is called again
  /// within `record`, so all that it carries must by then be up to date.
  std::size_t resume(std::function<void(Snapshot&)> carry_state);

  /// Call it after every step, counting from 1, with the loss and the free weights, as in
  /// `training.record<float>(step + 1, loss, weights)`. It keeps the loss curve and the
  /// checkpoints, and shows progress. It throws if the training has diverged or the run is
  /// stopping; let that pass. The weights' type is the one that is saved.
  template <class T> void record(std::size_t step, double loss, std::span<const T> weights);
  /// In place of the last `record`, to end before the last step. The later checkpoints all get
  /// these weights. A trainer that `may_stop_early` shows the reason, such as "converged".
  template <class T>
  void stop(std::size_t step, double loss, std::span<const T> weights, const std::string& reason);
  /// Says that later losses are of another objective, so that a jump in them is no divergence.
  void change_objective() { first_loss_ = unknown; }
  /// For the stage, after the last step. Throws Error if steps are missing.
  void finish();

  const Model& model;
  /// The free weights, block after block: `model.parameters.free_blocks()` names them. The fixed
  /// ones are not among them, so nothing that a trainer does can move those.
  std::vector<double> start;
  const Random random; ///< The only source of chance, so that a training can be repeated.

private:
  template <class T>
  void keep(std::size_t step, double loss, std::span<const T> weights, bool is_last);
  void carry(Snapshot& snapshot);

  Model& made_;
  Task& task_;
  std::function<void(Snapshot&)> carry_state_;
  std::size_t steps_, taken_ = 0;
  static constexpr double unknown = -HUGE_VAL;
  double first_loss_ = unknown, recent_loss_ = 0;
  std::size_t recent_steps_ = 0;
  Series curve_;
  std::string ending_ = "all steps";
};

} // namespace strata
