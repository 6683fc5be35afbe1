#pragma once

#include <strata/networks/training.hpp>

namespace strata {

/// The base of a trainer plugin. It takes care of the inputs, the starting weights, grafts,
/// checkpoints and the summary, and leaves the plugin its steps. Plain gradient descent is
///
///   Descent() : Trainer(5000, {}) {}
///
///   void train(strata::Training& training) const override {
///     strata::Objective<double> objective(training.model, sizes, training.random);
///     std::vector<double> weights = training.start;
///     std::vector<double> gradient(weights.size());
///     const auto taken = training.resume([&](strata::Snapshot& kept) { kept.carry(weights); });
///     for (std::size_t step = taken; step < steps; ++step) {
///       objective.draw(step);
///       const double loss = objective.evaluate(weights, gradient);
///       for (std::size_t i = 0; i < weights.size(); ++i) {
///         weights[i] -= rate * gradient[i];
///       }
///       training.record<double>(step + 1, loss, weights);
///     }
///   }
class Trainer : public Stage<Model> {
public:
  /// An override calls this too.
  void declare(Schema& schema) override;
  /// An override calls this first, and may then refuse the model or change its `estimate`.
  void outline(Model& model) const override;
  void run(Model& model, Task& task) const final;
  bool scores_apart() const final { return true; }
  void score(Model& model, Task& task) const final;

protected:
  /// The defaults of `steps`, and of the points in a step: `Trainer(20000, {256, 256})`.
  Trainer(std::size_t default_steps, BatchSizes default_sizes)
      : steps(default_steps), sizes(default_sizes), default_steps_(default_steps) {}

  /// Takes `steps` steps, of which there is at least one, unless it calls `training.stop`. Many
  /// trainings run at once, so all state lives in this function.
  virtual void train(Training& training) const = 0;
  /// If so, the summary has `steps_taken`, and why the training `ended`.
  virtual bool may_stop_early() const { return false; }

  /// For a report's methods, where each `{key}` becomes that parameter's values.
  struct Method {
    std::string words; ///< They follow "Networks were trained by".
    std::string citation;
  };
  virtual Method method() const { return {"a trainer of the study's own"}; }

  /// The floating-point operations of one evaluation of the loss and its gradient.
  double gradient_flops(const Model& model) const;

  Input<Problem> problem;
  Input<Network> network;
  std::int64_t seed = 1;
  std::size_t steps;
  BatchSizes sizes;
  std::size_t checkpoints = 20;

private:
  TrainingStart get_start() const;
  void describe_training(Model& model) const;

  std::size_t default_steps_;
  bool thaw_ = false;
  VerificationOptions verification_options_;
};

} // namespace strata
