#include "preconditioner.hpp"

#include <strata/networks/schedule.hpp>
#include <strata/trainer.hpp>

#include <fmt/format.h>

namespace soap {
namespace {

struct Soap : Trainer {
  static constexpr auto summary =
      "Trains a network by SOAP, in float32: Adam's errors in far fewer steps.";
  static constexpr auto details =
      "SOAP (Vyas et al. 2024) is Adam in the eigenbases of the running means of GGᵀ and GᵀG, for "
      "each layer's gradient G with its bias as a column. A side of G that is longer than 1,024 "
      "keeps "
      "its own basis. Points are fresh in each step.";
  static constexpr auto example =
      "problem = \"@problem\"\nnetwork = \"@network\"\nseed = \"$seed\"";

  std::optional<double> learning_rate;
  Schedule schedule;
  std::size_t renewal = 10;

  Soap() : Trainer(5000, {.interior = 256, .boundary = 256}) {}

  void declare(Schema& schema) override {
    Trainer::declare(schema);
    schema
        .add("learning_rate", learning_rate,
             "The rate at the first step. By default 0.01·√(20 / the widest layer).")
        .positive();
    schedule.declare(schema);
    schema.add("renewal", renewal, "Steps between renewals of the eigenbases.").at_least(1);
  }

  Method method() const override {
    return {
        fmt::format("SOAP (Vyas et al. 2024), at a learning rate of {} on a {{schedule}} schedule",
                    learning_rate ? "{learning_rate}" : "0.01·√(20 / width), and at most 0.01,"),
        "Vyas, N. et al. (2024). SOAP: improving and stabilizing Shampoo using Adam. "
        "arXiv:2409.11321."};
  }

  static double usual_rate(const Architecture& network) {
    constexpr double rate_at_usual_width = 0.01;
    constexpr double usual_width = 20;
    double widest = usual_width;
    for (std::size_t layer = 1; layer <= network.depth(); ++layer) {
      widest = std::max(widest, static_cast<double>(network.size(network.layer_node(layer))));
    }
    return rate_at_usual_width * std::sqrt(usual_width / widest);
  }

  void train(Training& training) const override {
    Objective<float> objective(training.model, sizes, training.random);
    AlignedVector<float> weights(training.start.begin(), training.start.end());
    AlignedVector<float> gradient(weights.size());
    auto matrices = Preconditioner::for_blocks(training.model.parameters.free_blocks());
    const double first_rate = learning_rate.value_or(usual_rate(*training.model.architecture));
    const std::size_t taken = training.resume([&](Snapshot& snapshot) {
      snapshot.carry(weights);
      for (Preconditioner& matrix : matrices) {
        matrix.carry(snapshot);
      }
    });
    for (std::size_t step = taken; step < steps; ++step) {
      objective.draw(step);
      const double loss = objective.evaluate(weights, gradient);
      for (Preconditioner& matrix : matrices) {
        matrix.update(step, schedule.rate(first_rate, step, steps), {}, renewal, gradient, weights);
      }
      training.record<float>(step + 1, loss, weights);
    }
  }
};

} // namespace
} // namespace soap

STRATA_PLUGIN("train.soap", soap::Soap);
