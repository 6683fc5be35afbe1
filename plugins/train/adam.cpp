#include <strata/core/products.hpp>
#include <strata/networks/adam.hpp>
#include <strata/networks/schedule.hpp>
#include <strata/trainer.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace {

struct Adam : strata::Trainer {
  static constexpr auto summary =
      "Trains a network by Adam, in float32, on fresh points each step.";
  static constexpr auto details =
      "The defaults solve the Poisson problem to about 0.3% at width 20. A rate as high as 0.01 "
      "solves it too, but scrambles the order of the layers' specificity.";
  static constexpr auto example =
      "problem = \"@problem\"\nnetwork = \"@network\"\nseed = \"$seed\"";

  double learning_rate = 2e-3;
  strata::Schedule schedule;
  double weight_decay = 0;
  std::optional<double> freeze_every;

  Adam() : Trainer(20000, {.interior = 256, .boundary = 256}) {}

  void declare(strata::Schema& schema) override {
    Trainer::declare(schema);
    schema.add("learning_rate", learning_rate, "The rate at the first step.").positive();
    schedule.declare(schema);
    schema
        .add("weight_decay", weight_decay, "This times the free weights is added to the gradient.")
        .at_least(0);
    schema
        .add("freeze_every", freeze_every,
             "Freeze one more hidden layer, from the first up, after each such share of the steps.")
        .positive()
        .at_most(1);
  }

  Method method() const override {
    std::string words =
        "Adam (Kingma and Ba 2015), at a learning rate of {learning_rate} on a {schedule} schedule";
    words += weight_decay > 0 ? ", with a weight decay of {weight_decay}" : "";
    words += freeze_every ? ", freezing one more layer after each {freeze_every} of the run" : "";
    return {words,
            "Kingma, D. P. and Ba, J. (2015). Adam: a method for stochastic optimization. ICLR."};
  }

  std::size_t frozen_layers(std::size_t step, const strata::Model& model) const {
    const double parts =
        static_cast<double>(step) / static_cast<double>(steps) / freeze_every.value_or(INFINITY);
    return static_cast<std::size_t>(
        std::min(parts, static_cast<double>(model.architecture->depth())));
  }

  void train(strata::Training& training) const override {
    strata::Objective<float> objective(training.model, sizes, training.random);
    strata::AlignedVector<float> weights(training.start.begin(), training.start.end());
    strata::AlignedVector<float> gradient(weights.size());

    strata::AdamMoments<float> moments(weights.size());
    const std::size_t taken = training.resume([&](strata::Snapshot& snapshot) {
      snapshot.carry(weights);
      moments.carry(snapshot);
    });
    for (std::size_t step = taken; step < steps; ++step) {
      const std::size_t held =
          freeze_every ? objective.hold(frozen_layers(step, training.model)) : 0;
      objective.draw(step);
      const double loss = objective.evaluate(weights, gradient);
      if (weight_decay > 0) {
        for (std::size_t i = held; i < weights.size(); ++i) {
          gradient[i] += static_cast<float>(weight_decay) * weights[i];
        }
      }
      moments.update(weights.data(), gradient.data(), schedule.rate(learning_rate, step, steps),
                     held);
      training.record<float>(step + 1, loss, weights);
    }
  }
};

} // namespace

STRATA_PLUGIN("train.adam", Adam);
