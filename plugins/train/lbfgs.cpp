#include <strata/core/columns.hpp>
#include <strata/networks/stopping.hpp>
#include <strata/trainer.hpp>

#include <deque>

namespace {

using namespace strata;

struct State {
  arma::vec weights, gradient;
  double loss = 0;

  std::span<const double> all() const { return {weights.memptr(), weights.size()}; }
};

State evaluate(Objective<double>& objective, arma::vec weights) {
  State state{std::move(weights)};
  state.gradient.set_size(state.weights.size());
  state.loss = objective.evaluate(state.all(), {state.gradient.memptr(), state.gradient.size()});
  return state;
}

/// A step, and the change in the gradient that it made.
struct Secant {
  arma::vec step, change;
  double product;
};

/// Nocedal's two loops, which multiply the gradient by the inverse Hessian that the secants imply.
arma::vec descent(const std::deque<Secant>& secants, const arma::vec& gradient) {
  if (secants.empty()) {
    constexpr double steps_to_unit_length = 100;
    return -gradient / std::max(1.0, steps_to_unit_length * arma::norm(gradient));
  }
  arma::vec direction = -gradient;
  std::vector<double> shares(secants.size());
  for (std::size_t i = secants.size(); i-- > 0;) {
    shares[i] = arma::dot(secants[i].step, direction) / secants[i].product;
    direction -= shares[i] * secants[i].change;
  }
  direction *= secants.back().product / arma::dot(secants.back().change, secants.back().change);
  for (std::size_t i = 0; i < secants.size(); ++i) {
    direction += (shares[i] - arma::dot(secants[i].change, direction) / secants[i].product) *
                 secants[i].step;
  }
  return direction;
}

/// Bisects for a step that meets Wolfe's conditions: the loss falls enough, and its slope flattens.
std::optional<State> line_search(Objective<double>& objective, const State& from,
                                 const arma::vec& direction) {
  constexpr int most_trials = 40;
  constexpr double sufficient_fall = 1e-4;
  constexpr double sufficient_flattening = 0.9;
  const double slope = arma::dot(from.gradient, direction);
  if (!(slope < 0)) {
    return std::nullopt;
  }
  double too_short = 0;
  double too_long = INFINITY;
  double length = 1;
  for (int trial = 0; trial < most_trials; ++trial) {
    try {
      State to = evaluate(objective, from.weights + length * direction);
      const bool falls = to.loss <= from.loss + sufficient_fall * length * slope;
      if (falls && arma::dot(to.gradient, direction) >= sufficient_flattening * slope) {
        return to;
      }
      if (falls) {
        too_short = length;
      } else {
        too_long = length;
      }
    } catch (const UndefinedLoss&) {
      too_long = length;
    }
    length = std::isinf(too_long) ? 2 * length : (too_short + too_long) / 2;
  }
  return std::nullopt;
}

struct Lbfgs : Trainer {
  static constexpr auto summary = "Trains a network by L-BFGS, in float64.";
  static constexpr auto details =
      "It suits networks that are too large for `train.gauss_newton`, and does best after "
      "`train.adam`. Points are drawn more densely where the residual is large. It stops early as "
      "`train.gauss_newton` does.";
  static constexpr auto example = "problem = \"@problem\"\nnetwork = \"@rough\"";

  std::size_t history = 50;
  std::size_t redraw = 250;
  StoppingRule stopping;

  Lbfgs() : Trainer(5000, {.interior = 3072, .boundary = 256, .examples = 4096}) {}

  void declare(Schema& schema) override {
    Trainer::declare(schema);
    schema.add("history", history, "Past steps that estimate the curvature.").within(1, 1000);
    schema.add("redraw", redraw, "Steps between draws of new points.").at_least(1);
    stopping.declare(schema);
  }

  Method method() const override {
    return {"L-BFGS (Liu and Nocedal 1989)",
            "Liu, D. C. and Nocedal, J. (1989). On the limited memory BFGS method for large scale "
            "optimization. Mathematical Programming 45, 503–528."};
  }

  bool may_stop_early() const override { return true; }

  void train(Training& training) const override {
    Objective<double> objective(training.model, sizes, training.random);
    State state{arma::vec(training.start)};
    std::deque<Secant> secants;
    StoppingRule rule = stopping;
    const std::size_t taken = training.resume([&](Snapshot& snapshot) {
      snapshot.carry(state.weights);
      objective.carry(snapshot);
      rule.carry(snapshot);
      snapshot.carry_each(secants, [&](Secant& secant) {
        snapshot.carry(secant.step, secant.change, secant.product);
      });
    });
    for (std::size_t step = taken; step < steps; ++step) {
      if (objective.redraw(step, redraw, state.all())) {
        state = evaluate(objective, state.weights);
      }
      if (step % redraw == 0) {
        rule.note_draw(state.loss);
      }
      auto next = line_search(objective, state, descent(secants, state.gradient));
      rule.note_step(next.has_value());
      if (next) {
        Secant secant{next->weights - state.weights, next->gradient - state.gradient};
        secant.product = arma::dot(secant.step, secant.change);
        secants.push_back(std::move(secant));
        if (secants.size() > history) {
          secants.pop_front();
        }
        state = std::move(*next);
      } else {
        secants.clear();
      }
      if (const auto reason = rule.reason()) {
        return training.stop(step + 1, state.loss, state.all(), *reason);
      }
      training.record(step + 1, state.loss, state.all());
    }
  }
};

} // namespace

STRATA_PLUGIN("train.lbfgs", Lbfgs);
