#include "support/plugin.hpp"
#include "support/workspace.hpp"

#include <strata/networks/model.hpp>
#include <strata/pde.hpp>

#include "sdk/expression/program.hpp"

#include <cmath>

using namespace strata;
using namespace strata::test;

namespace {

std::shared_ptr<Value> poisson(double x) {
  return call(built_in("pde.poisson"), {{"source_x", {x}}});
}

std::shared_ptr<const Model> trained(const char* trainer, const Input<Value>& problem,
                                     const Input<Value>& network, const Setting::Map& parameters) {
  return std::dynamic_pointer_cast<const Model>(call(
      built_in(trainer), parameters, {{"problem", single(problem)}, {"network", single(network)}}));
}

std::size_t equal_weights(const std::vector<double>& a, const std::vector<double>& b) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    count += a[i] != 0 && static_cast<float>(a[i]) == static_cast<float>(b[i]) ? 1 : 0;
  }
  return count;
}

struct Networks {
  Input<Value> network = call(built_in("network.mlp"), {{"width", {6}}, {"depth", {3}}});
  std::shared_ptr<const Model> donor =
      trained("train.adam", poisson(0), network, {{"steps", {40}}});
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(training, Networks)

// Far from a narrow source, the potential is the Green's function of the square. By images along y
// it is a sum of the strip's, which has a closed form.
BOOST_AUTO_TEST_CASE(the_poisson_series_agrees_with_the_greens_function) {
  const auto stage = configure(built_in("pde.poisson"),
                               {{"source_x", {0.3}}, {"source_y", {-0.2}}, {"radius", {0.05}}}, {});
  Equations pde;
  dynamic_cast<const Pde&>(*stage).define(pde);
  for (const auto& [x, y] : {std::pair(-0.5, 0.4), std::pair(0.9, -0.2), std::pair(0.0, -0.8)}) {
    const auto strip = [x = x](double apart) {
      const double far = std::cosh(pi * apart / 2);
      return std::log((far - std::cos(pi * (x + 2.3) / 2)) / (far - std::cos(pi * (x - 0.3) / 2))) /
             (4 * pi);
    };
    double expected = 0;
    for (int n = -6; n <= 6; ++n) {
      expected += strip(y + 0.2 + 4 * n) - strip(y - 2.2 + 4 * n);
    }
    BOOST_TEST(evaluate(*pde.unknowns[0].exact, {1, {x, y}})[0] == expected,
               boost::test_tools::tolerance(1e-9));
  }
}

BOOST_AUTO_TEST_CASE(starts_differ_by_seed_and_problem_but_not_by_trainer) {
  const auto start = [&](const char* trainer, double x, int seed) {
    return trained(trainer, poisson(x), network, {{"steps", {1}}, {"seed", {seed}}})->weights(0);
  };
  BOOST_TEST(equal_weights(donor->weights(0), start("train.lbfgs", 0, 1)) == 2 * 6 + 2 * 36 + 6U);
  BOOST_TEST(equal_weights(donor->weights(0), start("train.adam", 0.1, 1)) == 0U);
  BOOST_TEST(equal_weights(donor->weights(0), start("train.adam", 0, 2)) == 0U);
}

BOOST_AUTO_TEST_CASE(a_graft_copies_its_layers_and_every_trainer_leaves_frozen_ones_alone) {
  for (const char* trainer : {"train.adam", "train.soap", "train.lbfgs", "train.gauss_newton"}) {
    for (const bool freezes : {true, false}) {
      const auto graft = call(built_in("network.graft"), {{"layers", {2}}, {"freeze", {freezes}}},
                              {{"donor", single(donor)}});
      const auto model = trained(trainer, poisson(0), graft, {{"steps", {3}}});
      BOOST_TEST(equal_weights(model->weights(0), donor->weights()) == 18 + 42U);
      BOOST_TEST(equal_weights(model->weights(0), donor->weights(0)) == 0U);
      BOOST_TEST(equal_weights(model->weights(), donor->weights()) == (freezes ? 18 + 42U : 0U),
                 trainer);
    }
  }
}

BOOST_AUTO_TEST_CASE(adams_first_step_moves_each_weight_by_the_rate) {
  const auto model =
      trained("train.adam", poisson(0), network, {{"steps", {1}}, {"learning_rate", {0.01}}});
  for (std::size_t i = 0; i < model->architecture->weights(); ++i) {
    BOOST_TEST(std::abs(model->weights()[i] - model->weights(0)[i]) == 0.01,
               boost::test_tools::tolerance(1e-3));
  }
}

BOOST_AUTO_TEST_CASE(a_checkpoint_is_the_state_at_its_share_of_training) {
  const auto at_constant_rate = [&](int steps) {
    return trained("train.adam", poisson(0), network,
                   {{"steps", {steps}}, {"schedule", {"constant"}}});
  };
  const auto whole = at_constant_rate(40);
  BOOST_TEST(whole->weights(whole->checkpoint_at(0.25)) == at_constant_rate(10)->weights());
  BOOST_CHECK_THROW(whole->checkpoint_at(0.33), Error);
}

// With few points the step is solved on the residuals' side, and with many on the weights'.
BOOST_AUTO_TEST_CASE(second_order_trainers_go_far_below_adam) {
  const auto heat = call(built_in("pde.heat"));
  const auto error = [&](const char* trainer, int width, int steps) {
    const auto wide = call(built_in("network.mlp"), {{"width", {width}}, {"depth", {2}}});
    const auto model =
        trained(trainer, heat, wide,
                {{"steps", {steps}}, {"interior_points", {256}}, {"boundary_points", {64}}});
    return to_number(model->table("summary").rows[0][1]).value();
  };
  BOOST_TEST(error("train.gauss_newton", 12, 80) < 1e-4);
  BOOST_TEST(error("train.gauss_newton", 30, 40) < 1e-4);
  BOOST_TEST(error("train.lbfgs", 12, 3000) < error("train.adam", 12, 3000) / 3);
}

BOOST_AUTO_TEST_CASE(soap_goes_far_below_adam_in_as_many_steps) {
  const auto wide = call(built_in("network.mlp"), {{"width", {17}}, {"depth", {3}}});
  const auto loss = [&](const char* trainer) {
    double total = 0;
    for (const std::int64_t seed : {1, 2, 3, 4}) {
      const auto model = trained(trainer, call(built_in("pde.heat")), wide,
                                 {{"steps", {1500}}, {"learning_rate", {0.01}}, {"seed", {seed}}});
      total += to_number(model->table("summary").rows[0][0]).value();
    }
    return total;
  };
  BOOST_TEST(loss("train.soap") < loss("train.adam") / 10);
}

BOOST_AUTO_TEST_CASE(second_order_trainers_say_why_they_ended) {
  const auto heat = call(built_in("pde.heat"));
  const auto one_neuron = call(built_in("network.mlp"), {{"width", {1}}, {"depth", {1}}});
  for (const char* trainer : {"train.gauss_newton", "train.lbfgs"}) {
    const auto ending = [&](const Input<Value>& net, int steps, double target) {
      const auto model = trained(trainer, heat, net,
                                 {{"steps", {steps}},
                                  {"target_loss", {target}},
                                  {"redraw", {5}},
                                  {"interior_points", {128}},
                                  {"boundary_points", {32}}});
      const Table& summary = model->table("summary");
      BOOST_TEST(model->content.checkpoints.size() == model->checkpoints + 1);
      const bool is_early = to_number(summary.rows[0][summary.index("steps_taken")]) < steps;
      return to_text(summary.rows[0][summary.index("ended")]) + (is_early ? ", early" : "");
    };
    BOOST_TEST(ending(network, 3, 0) == "all steps");
    BOOST_TEST(ending(network, 5000, 1) == "converged, early");
    BOOST_TEST(ending(one_neuron, 5000, 0) == "stalled, early");
  }
}

BOOST_AUTO_TEST_SUITE_END()
