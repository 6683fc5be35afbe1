#include <strata/networks/adam.hpp>
#include <strata/trainer.hpp>

namespace {

using namespace strata;

struct FaultyTrainer : Trainer {
  static constexpr auto summary =
      "Records a running mean of the loss, which it may forget to carry.";
  std::string fault = "none";

  FaultyTrainer() : Trainer(100, {}) {}

  void declare(Schema& schema) override {
    Trainer::declare(schema);
    schema.add("fault", fault, "How to go wrong.");
  }

  void train(Training& training) const override {
    Objective<double> objective(training.model, sizes, training.random);
    std::vector<double> weights = training.start;
    std::vector<double> gradient(weights.size());
    AdamMoments<double> moments(weights.size());
    if (fault == "blocks") {
      const Block& last = training.model.parameters.blocks.back();
      weights.at(last.first + last.size - 1) = 0;
    }
    double mean = 0;
    const std::size_t taken = training.resume([&](Snapshot& snapshot) {
      snapshot.carry(weights);
      if (fault != "moments") {
        moments.carry(snapshot);
      }
      if (fault != "curve") {
        snapshot.carry(mean);
      }
    });
    for (std::size_t step = taken; step < steps; ++step) {
      objective.draw(step);
      mean = (mean + objective.evaluate(weights, gradient)) / 2;
      moments.update(weights.data(), gradient.data(), 0.01);
      training.record<double>(step + 1, mean, weights);
    }
  }
};

} // namespace

STRATA_PLUGIN("fake.trainer", FaultyTrainer);
