#include <strata/networks/levenberg_marquardt.hpp>
#include <strata/networks/stopping.hpp>
#include <strata/trainer.hpp>

namespace {

using namespace strata;

struct GaussNewton : Trainer {
  static constexpr auto summary = "Solves a PDE to many digits, by Levenberg–Marquardt in float64.";
  static constexpr auto details =
      "A step costs residuals × weights², so it suits networks of up to a few thousand weights. "
      "Points are drawn more densely where the residual is large. It fits its own points very "
      "closely, so trust the summary's `loss`, which is on fresh ones, and not the curve.\n\n"
      "The summary says how it `ended`: \"converged\", at `target_loss`; \"stalled\", after 12 "
      "draws "
      "of points or 12 steps that gained nothing; or after \"all steps\".";
  static constexpr auto example = "problem = \"@problem\"\nnetwork = \"@network\"";

  std::size_t warmup = 2000;
  std::size_t redraw = 10;
  StoppingRule stopping;

  GaussNewton() : Trainer(500, {.interior = 3072, .boundary = 512}) {}

  void declare(Schema& schema) override {
    Trainer::declare(schema);
    schema.add("warmup", warmup, "Steps of Adam to take first, unless the network is a model.")
        .at_most(1e6);
    schema.add("redraw", redraw, "Steps between draws of new points.").at_least(1);
    stopping.declare(schema);
  }

  Method method() const override {
    return {"damped Gauss–Newton steps (Marquardt 1963)",
            "Marquardt, D. W. (1963). An algorithm for least-squares estimation of nonlinear "
            "parameters. SIAM Journal on Applied Mathematics 11, 431–441."};
  }

  bool may_stop_early() const override { return true; }

  void outline(Model& model) const override {
    Trainer::outline(model);
    const Estimate step = LevenbergMarquardt::step_estimate(model, sizes);
    model.estimate.seconds = static_cast<double>(steps) * step.seconds;
    model.estimate.bytes += step.bytes;
  }

  void train(Training& training) const override {
    Objective<double> objective(training.model, sizes, training.random);
    LevenbergMarquardt optimiser(objective);
    StoppingRule rule = stopping;
    std::vector<double> weights = training.start;
    const std::size_t taken = training.resume([&](Snapshot& snapshot) {
      snapshot.carry(weights);
      objective.carry(snapshot);
      optimiser.carry(snapshot);
      rule.carry(snapshot);
    });
    if (taken == 0 && !training.model.predecessor) {
      Objective<double> rough(training.model, warm_up_sizes, training.random.stream("warm-up"));
      warm_up(rough, warmup, weights);
    }
    for (std::size_t step = taken; step < steps; ++step) {
      objective.redraw(step, redraw, weights);
      const LevenbergMarquardt::Step outcome = optimiser.advance(weights);
      if (step % redraw == 0) {
        rule.note_draw(outcome.loss_before);
      }
      rule.note_step(outcome.is_accepted);
      if (const auto reason = rule.reason()) {
        return training.stop<double>(step + 1, outcome.loss, weights, *reason);
      }
      training.record<double>(step + 1, outcome.loss, weights);
    }
  }
};

} // namespace

STRATA_PLUGIN("train.gauss_newton", GaussNewton);
