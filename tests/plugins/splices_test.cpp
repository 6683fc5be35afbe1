// Stitching, and keeping or removing a layer's components.
#include "support/workspace.hpp"

#include <cmath>

using namespace strata::test;

namespace {

const std::string waves = R"toml(axes = { k = [2, 7], seed = [1, 2, 3] }
[stage]
network = { use = 'network.mlp', width = 10, depth = 3 }
[stage.problem]
use = 'pde.expression'
domain = { x = [0, 1], y = [0, 1] }
constants = { k = '$k' }
equations = 'u_xx + u_yy = -(4 + k^2) * sin(k * x) * cos(2 * y)'
conditions = [{ on = 'edge', hold = 'u = sin(k * x) * cos(2 * y)' }]
exact = 'sin(k * x) * cos(2 * y)'
[stage.trained]
use = 'train.soap'
problem = '@problem'
network = '@network'
seed = '$seed'
steps = 1000
interior_points = 128
boundary_points = 32
)toml";

const std::string stitched =
    "[stage.stitched]\nuse = 'similarity.stitching'\nof = '@trained'\nover = ['k', 'seed']\n";

} // namespace

BOOST_FIXTURE_TEST_SUITE(splices, Workspace)

BOOST_AUTO_TEST_CASE(a_last_layer_from_another_task_cannot_be_stitched_on) {
  BOOST_TEST(contains(run_expecting_success(waves + stitched).get_stage("stitched").conclusions,
                      "By stitching"));
  // The output is linear in the last layer, so another seed's holds the solution.
  BOOST_TEST(column("stitched/layers", "selffer_error").back() <
             2 * std::ranges::max(column("trained/summary", "error_estimate")));
  BOOST_TEST(column("stitched/layers", "specificity_low").back() > 3);
}

BOOST_AUTO_TEST_CASE(stitching_needs_two_tasks_and_two_seeds) {
  expect_validation_error(
      waves + replace_first(stitched, "['k', 'seed']", "['seed']"),
      {.stage = "stitched", .key = "of", .message_parts = {"at least two tasks"}});
  expect_validation_error(waves + replace_first(stitched, "['k', 'seed']", "['k']"),
                          {.stage = "stitched", .key = "of", .message_parts = {"two seeds"}});
}

BOOST_AUTO_TEST_CASE(all_components_are_the_network_and_none_are_a_constant) {
  for (const char* ranking : {"", "against = '@trained[k=2, seed=2]'\n"}) {
    run_expecting_success(
        waves + "[stage.parts]\nuse = 'analysis.projection'\nmodel = '@trained[k=2, seed=1]'\n" +
        "layers = [3]\ncomponents = [1, 10]\n" + ranking);
    const double full_error = column("trained/summary", "error_estimate").front();
    const std::vector<double> kept = column("parts/scores", "kept");
    BOOST_TEST(std::abs(kept.back() - full_error) < 1e-3 * full_error);
    BOOST_TEST(kept.front() > 2 * full_error);
    // The mean alone misses by the solution's spread.
    BOOST_TEST(std::abs(column("parts/scores", "removed").back() - 1) < 0.01);
  }
}

BOOST_AUTO_TEST_CASE(a_layer_of_nearly_dependent_neurons_survives_keeping_all_components) {
  run_expecting_success(R"toml([stage]
problem = { use = 'pde.expression', domain = { t = [0, 1] }, equations = 'u_t = -u', conditions = [{ on = 't.min', hold = 'u = 1' }], exact = 'exp(-t)' }
network = { use = 'network.mlp' }
trained = { use = 'train.soap', problem = '@problem', network = '@network', steps = 500 }
parts = { use = 'analysis.projection', model = '@trained', components = [20] })toml");
  const double full_error = column("trained/summary", "error_estimate").front();
  for (const double kept : column("parts/scores", "kept")) {
    BOOST_TEST(std::abs(kept - full_error) < 0.01 * full_error);
  }
}

BOOST_AUTO_TEST_SUITE_END()
