#include "conformance/trial.hpp"
#include "support/plugin.hpp"
#include "support/workspace.hpp"

#include <strata/network.hpp>
#include <strata/networks/examples.hpp>

#include <fmt/format.h>

#include <set>

using namespace strata;
using namespace strata::test;

namespace {

Trial convolution(const Setting::List& layers, int side, const char* padding, Shape image,
                  std::size_t points) {
  const auto network = call(
      built_in("network.conv"),
      {{"layers", {layers}}, {"kernel", {side}}, {"padding", {padding}}, {"residual", {true}}});
  return {std::make_shared<Architecture>(*dynamic_cast<Network&>(*network).blueprint, image, 1),
          {points, uniform_values(points * image.size(), 2)}};
}

/// One output of one image, by the definition.
double convolved(const Trial& trial, int side, bool is_circular, int feature, int y, int x,
                 std::size_t point) {
  constexpr int height = 4;
  constexpr int width = 5;
  double sum = trial.weights[3 * side * side * 2 + feature];
  for (int tap = 0; tap < side * side * 2; ++tap) {
    const int row = y + tap / 2 / side - side / 2;
    const int column = x + tap / 2 % side - side / 2;
    if (is_circular || (row >= 0 && row < height && column >= 0 && column < width)) {
      const int input =
          (tap % 2 * height + (row + height) % height) * width + (column + width) % width;
      sum += trial.weights[feature * side * side * 2 + tap] *
             trial.batch.inputs[input * trial.batch.points + point];
    }
  }
  return std::max(sum, 0.0);
}

const std::string stripes = R"(
[stage]
images = { use = 'data.images', images = 'x.npy', labels = 'y.npy', test_images = 'tx.npy', test_labels = 'ty.npy', classes = '$task' }
network = { use = 'network.conv', layers = [4, 'pool', 4], dense = [8] }
model = { use = 'train.adam', problem = '@images', network = '@network', steps = 300, batch_size = 32 }
graft = { use = 'network.graft', donor = '@model', layers = 1 }
again = { use = 'train.adam', problem = '@images[task="[0, 1]"]', network = '@graft', steps = 100 }
transfer = { use = 'similarity.transfer', of = '@again', over = 'task' }
[axes]
task = [[0, 1], [1, 2]]
)";

} // namespace

BOOST_FIXTURE_TEST_SUITE(classifiers, Workspace)

BOOST_AUTO_TEST_CASE(a_convolution_has_its_defined_values) {
  for (const int side : {1, 3, 5}) {
    for (const bool is_circular : {false, true}) {
      Trial trial = convolution({{3}}, side, is_circular ? "circular" : "zero", {2, 4, 5}, 19);
      std::vector<double> actual(60 * 19);
      trial.evaluator.activations(trial.batch, {0, 19}, trial.weights, 1, actual);
      std::vector<double> expected(actual.size());
      for (int i = 0; i < 60 * 19; ++i) {
        expected[i] =
            convolved(trial, side, is_circular, i / 19 / 20, i / 19 / 5 % 4, i / 19 % 5, i % 19);
      }
      BOOST_TEST(mismatch(actual, expected) < 1e-14);
    }
  }
}

BOOST_AUTO_TEST_CASE(convolutions_pooling_and_residuals_agree_with_finite_differences) {
  for (const char* padding : {"zero", "circular"}) {
    Trial trial = convolution({{3}, {"pool"}, {2}, {2}}, 3, padding, {2, 7, 5}, 18);
    const Mismatch actual = trial.gradient_mismatch(ProbeTerm({}));
    BOOST_TEST(actual.in_double < 1e-6);
    BOOST_TEST(actual.in_float < 1e-4);
  }
}

BOOST_AUTO_TEST_CASE(an_epoch_has_each_example_once_and_the_loss_has_its_gradient) {
  Problem problem;
  problem.input = {1};
  problem.outputs = {"a", "b", "c"};
  const auto make = [] {
    return Examples{6, {0, 0.1F, 0.2F, 0.3F, 0.4F, 0.5F}, {0, 1, 2, 2, 1, 0}};
  };
  pose({true, make, make}, problem);
  Batch batch;
  std::set<double> seen;
  for (const std::uint64_t step : {2, 3}) {
    problem.terms[0]->draw(Random(1), step, 3, batch);
    seen.insert(batch.inputs.begin(), batch.inputs.end());
  }
  BOOST_TEST(seen.size() == 6U);
  Trial trial(std::make_shared<Architecture>(mlp({4}, Activation::tanh), problem.input, 3), batch);
  BOOST_TEST(trial.gradient_mismatch(*problem.terms[0]).in_double < 1e-6);
  std::ranges::fill(trial.weights, 0);
  BOOST_TEST(trial.loss(*problem.terms[0]) == std::log(3), boost::test_tools::tolerance(1e-12));
}

BOOST_AUTO_TEST_CASE(colour_images_are_learnt_grafted_and_loaded_again) {
  BOOST_TEST_REQUIRE(execute({python_program, "-c", R"(import numpy as np
for prefix, n in ('', 300), ('t', 90):
    y = np.arange(n) % 3; x = np.random.default_rng(n).integers(0, 99, (n, 8, 8, 3)).astype('u1')
    x[np.arange(n), ::2, :, y] += 150; np.save(prefix + 'x', x); np.save(prefix + 'y', y))"})
                         .status == 0);
  run_expecting_success(stripes);
  BOOST_TEST(std::ranges::min(column("model/summary", "accuracy")) > 0.95);
  BOOST_TEST(column("transfer/layers", "specificity").size() == 1U);
  const double loss = column("model/summary", "loss")[0];
  write("kept.safetensors", read("results/p/model/task=%5B0%2C%201%5D.safetensors"));
  const std::string loading =
      stripes + "[stage.loaded]\nuse = 'data.model'\npath = 'kept.safetensors'\nnetwork = "
                "'@network'\nproblem = '@images'\n"
                "[stage.score]\nuse = 'analysis.evaluate'\nmodel = '@loaded'\nproblem = '@images'";
  expect_validation_error(
      loading,
      {.stage = "loaded", .message_parts = {"The model's classes are 'class_0', 'class_1'"}});
  run_expecting_success(replace_first(replace_first(loading, "[[0, 1], [1, 2]]", "[[0, 1]]"),
                                      "transfer = {", "# transfer = {"));
  BOOST_TEST(column("score/summary", "loss")[0] == loss);

  BOOST_TEST(execute({python_program, "-c",
                      "import numpy as np; np.save('tx', np.load('tx.npy').astype(int))"})
                 .status == 0);
  expect_validation_error(
      stripes, {.code = ErrorCode::type_mismatch, .stage = "images", .key = "test_images"});
}

BOOST_AUTO_TEST_CASE(a_table_is_learnt_and_its_layers_settle_as_they_are_frozen) {
  std::string table = "My flowers\nlength;width;Species\n";
  for (std::uint64_t i = 0; i < 400; ++i) {
    const auto x = static_cast<int>(Random(1).bits(i) % 1000);
    const auto y = static_cast<int>(Random(2).bits(i) % 1000);
    table += fmt::format("{},5;{}000;{}\n", x, y, x > y ? "long" : "wide");
  }
  write("flowers.csv", table);
  const RunSummary summary = run_expecting_success(R"(axes.at = [0, 0.5, 1]
[stage]
rows = { use = 'data.table', path = 'flowers.csv', label = 'species' }
network = { use = 'network.mlp', width = 4, depth = 2 }
model = { use = 'train.adam', problem = '@rows', network = '@network', steps = 2000, freeze_every = 0.5, learning_rate = 0.02 }
layers = { use = 'sample.activations', model = '@model', at = '$at' }
cka = { use = 'similarity.cka', of = '@layers', against = '@layers[at=1]', over = 'at', layers = 'all' }
dynamics = { use = 'analysis.dynamics', of = '@cka' })");
  BOOST_TEST(column("model/summary", "accuracy")[0] > 0.95);
  const auto progress = column("dynamics/progress", "progress");
  BOOST_TEST(progress[0] == 0);
  BOOST_TEST(progress[2] == progress[4]);
  BOOST_TEST(progress[3] != progress[5]);
  // The first layer is frozen halfway, so its curve runs through 0, 1 and 1.
  BOOST_TEST(column("dynamics/settling", "mean_progress").at(0) == 0.75);
  BOOST_TEST(contains(summary.get_stage("dynamics").conclusions,
                      "no order of settling can be told from 1 run"));
}

BOOST_AUTO_TEST_CASE(the_dynamics_of_an_unsolved_network_get_no_verdict) {
  const RunSummary summary = run_expecting_success(R"(axes.at = [0, 0.5, 1]
[stage]
problem = { use = 'pde.poisson' }
network = { use = 'network.mlp' }
model = { use = 'train.adam', problem = '@problem', network = '@network', steps = 20 }
layers = { use = 'sample.activations', model = '@model', at = '$at', grid = 10 }
cka = { use = 'similarity.cka', of = '@layers', against = '@layers[at=1]', over = 'at' }
dynamics = { use = 'analysis.dynamics', of = '@cka' })");
  const ReportedStage& dynamics = summary.get_stage("dynamics");
  BOOST_TEST(dynamics.get_caveat(CaveatKind::unsolved).stage == "model");
  // For a solved network, as in the test above, this stage has a conclusion.
  BOOST_TEST(dynamics.conclusions.empty());
  // The early checkpoints are controls, which the stage expects and so does not report.
  BOOST_TEST(summary.get_stage("layers").has_caveat(CaveatKind::partly_trained));
  BOOST_TEST(!dynamics.has_caveat(CaveatKind::partly_trained));
  BOOST_TEST(dynamics.controls.empty());
}

BOOST_AUTO_TEST_SUITE_END()
