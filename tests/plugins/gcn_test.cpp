#include "conformance/trial.hpp"
#include "plugin/call.hpp"

#include <strata/network.hpp>
#include <strata/networks/problem.hpp>

#include <boost/test/unit_test.hpp>

using namespace strata;

BOOST_AUTO_TEST_CASE(a_gcn_s_gradients_match_finite_differences_under_dropout) {
  const Registry registry = Registry::standard();
  const auto problem = std::dynamic_pointer_cast<Problem>(
      call(registry.get("data.graph"), {{"vertices", {std::int64_t{41}}}}));
  const Term& term = *problem->terms[0];
  for (const char* aggregation : {"symmetric", "mean", "sum"}) {
    const auto network = std::dynamic_pointer_cast<Network>(
        call(registry.get("network.gcn"), {{"aggregation", {aggregation}},
                                           {"self_weights", {true}},
                                           {"dropout", {0.3}},
                                           {"width", {std::int64_t{18}}}}));
    Batch batch;
    term.draw(Random(1), 0, 0, batch);
    const auto graph = std::make_shared<SparseGraph>(*batch.graph);
    batch.graph = graph;
    Trial trial(std::make_shared<Architecture>(*network->blueprint, problem->input, 4), batch);
    const Mismatch found = trial.gradient_mismatch(term);
    BOOST_TEST(found.in_double < 1e-6);
    BOOST_TEST(found.in_float < 1e-4);

    std::vector<double> derivatives(graph->weights.size());
    const double dropped = trial.evaluator.loss(term, batch, trial.weights, {.edges = derivatives});
    BOOST_TEST(mismatch(derivatives, finite_differences(graph->weights,
                                                        [&] { return trial.loss(term); })) < 1e-6);
    trial.batch.noise.reset();
    BOOST_TEST(trial.loss(term) != dropped);
  }
}
