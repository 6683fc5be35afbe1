// Where a model's weights come from, which of them train, and what follows them.
#include "support/plugin.hpp"
#include "support/workspace.hpp"

#include <strata/core/activations.hpp>
#include <strata/networks/model.hpp>
#include <strata/similarity/algebra.hpp>

using namespace strata;
using namespace strata::test;

namespace {

Input<Model> trained(const char* trainer, const Input<Value>& network,
                     const Setting::Map& parameters) {
  const auto problem = call(built_in("pde.heat"));
  return std::dynamic_pointer_cast<const Model>(call(
      built_in(trainer), parameters, {{"problem", single(problem)}, {"network", single(network)}}));
}

std::vector<float> block_of(const Model& model, std::size_t index, std::size_t checkpoint) {
  const Block& block = model.parameters.blocks.at(index);
  const std::vector<double> all = model.weights(checkpoint);
  const auto own = std::span(all).subspan(block.first, block.size);
  return {own.begin(), own.end()};
}

bool has_moved(const Model& model, std::size_t block) {
  return block_of(model, block, 0) != block_of(model, block, model.checkpoints);
}

Input<Activations> sampled(const Input<Value>& model, Setting::Map parameters = {}) {
  parameters.push_back({"grid", {5}});
  return std::dynamic_pointer_cast<const Activations>(
      call(built_in("sample.activations"), parameters, {{"model", single(model)}}));
}

double distance(const Layer& a, const Layer& b) {
  return arma::abs(to_matrix(a) - to_matrix(b)).max();
}

const std::string rod = R"toml(use = 'pde.expression'
domain = { x = [0, 1] }
constants = { k = 2 }
equations = "u_xx = -k * sin(x)"
conditions = [{ on = "edge", hold = "u = k * sin(x)" }]
)toml";

const std::string small = "[stage.network]\nuse = 'network.mlp'\nwidth = 6\ndepth = 2\n";

struct Provenance : Workspace {
  Input<Value> network = call(built_in("network.mlp"), {{"width", {6}}, {"depth", {2}}});

  static Input<Problem> problem_of(const std::string& equation, const Setting::List& conditions) {
    const Setting::Map domain{{"x", {Setting::List{{0}, {1}}}}, {"y", {Setting::List{{0}, {1}}}}};
    return std::dynamic_pointer_cast<const Problem>(
        call(built_in("pde.expression"),
             {{"domain", {domain}}, {"equations", {equation}}, {"conditions", {conditions}}}));
  }
  static Setting held(const Setting& on, const std::string& hold) {
    return {Setting::Map{{"on", on}, {"hold", {hold}}}};
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(provenance, Provenance)

BOOST_AUTO_TEST_CASE(no_trainer_moves_fixed_features_even_with_weight_decay) {
  const auto waves =
      call(built_in("network.mlp"), {{"width", {6}}, {"depth", {1}}, {"fourier_features", {3}}});
  for (const auto& model :
       {trained("train.adam", waves, {{"steps", {30}}, {"weight_decay", {0.1}}}),
        trained("train.soap", waves, {{"steps", {30}}}),
        trained("train.lbfgs", waves, {{"steps", {3}}}),
        trained("train.gauss_newton", waves, {{"steps", {1}}, {"warmup", {5}}})}) {
    BOOST_TEST(!has_moved(*model, 0));
    BOOST_TEST(has_moved(*model, 1));
    BOOST_TEST(has_moved(*model, 2));
  }
}

BOOST_AUTO_TEST_CASE(a_frozen_graft_stays_frozen_until_it_is_thawed) {
  const auto donor = trained("train.adam", network, {{"steps", {5}}});
  const auto graft = call(built_in("network.graft"), {{"layers", {1}}}, {{"donor", single(donor)}});
  const auto first = trained("train.adam", graft, {{"steps", {5}}});
  BOOST_TEST((first->parameters.blocks[0].origin.value().model == donor));
  BOOST_TEST(!has_moved(*trained("train.lbfgs", first, {{"steps", {2}}}), 0));
  const auto thawed = trained("train.lbfgs", first, {{"steps", {2}}, {"thaw", {true}}});
  BOOST_TEST(has_moved(*thawed, 0));
  BOOST_TEST(has_moved(*trained("train.adam", thawed, {{"steps", {2}}}), 0));
}

BOOST_AUTO_TEST_CASE(the_untrained_control_goes_back_through_every_training_and_graft) {
  const auto start = sampled(trained("train.adam", network, {{"steps", {0}}}));
  const auto rough = trained("train.adam", network, {{"steps", {50}}});
  const auto fine = sampled(trained("train.lbfgs", rough, {{"steps", {5}}}));
  BOOST_TEST(distance(fine->untrained.at(1), start->layers[1]) == 0);
  BOOST_TEST(distance(fine->layers[1], start->layers[1]) > 0.01);

  const auto graft = call(built_in("network.graft"), {{"layers", {1}}}, {{"donor", single(rough)}});
  BOOST_TEST(distance(sampled(trained("train.adam", graft, {{"steps", {5}}}))->untrained.at(0),
                      start->layers[0]) == 0);

  const arma::mat chosen = to_matrix(sampled(rough, {{"neurons", {2}}})->untrained.at(0));
  BOOST_TEST(
      arma::approx_equal(chosen, arma::mat(to_matrix(start->layers[0]).col(1)), "absdiff", 0));
}

BOOST_AUTO_TEST_CASE(a_loaded_model_has_no_checkpoint_but_its_last_and_no_control) {
  const std::string file = STRATA_SOURCE "/tests/plugins/format_1/model.safetensors";
  const auto loaded = call(built_in("data.model"), {{"path", {file}}});
  expect_error([&] { sampled(loaded, {{"at", {0}}}); },
               {.key = "at", .message_parts = {"only its last weights"}});
  BOOST_TEST(sampled(loaded)->untrained.empty());
}

BOOST_AUTO_TEST_CASE(a_donors_caveat_outlasts_further_training_and_saving) {
  const std::string study = "[stage.problem]\n" + rod + small + R"toml([stage]
donor = { use = 'train.adam', problem = '@problem', network = '@network', steps = 2 }
graft = { use = 'network.graft', donor = '@donor', layers = 1 }
rough = { use = 'train.adam', problem = '@problem', network = '@graft', steps = 2 }
fine = { use = 'train.lbfgs', problem = '@problem', network = '@rough', steps = 300, interior_points = 64 }
)toml";
  const ReportedStage fine = run_expecting_success(study).get_stage("fine");
  BOOST_TEST(fine.get_caveat(CaveatKind::unsolved).stage == "donor");
  BOOST_TEST(fine.caveats.size() == 1U); // Further training has ended the caveat of 'rough'.
  write("fine.safetensors", read("results/p/fine/model.safetensors"));
  const RunSummary loading =
      run_expecting_success("stage.loaded = { use = 'data.model', path = 'fine.safetensors' }");
  BOOST_TEST(
      contains(loading.get_stage("loaded").get_caveat(CaveatKind::inherited).cause, "unsolved"));
  const std::string further = "[stage.problem]\n" + rod + R"toml([stage]
loaded = { use = 'data.model', path = 'fine.safetensors' }
more = { use = 'train.lbfgs', problem = '@problem', network = '@loaded', steps = 2 }
)toml";
  BOOST_TEST(run_expecting_success(further).get_stage("more").has_caveat(CaveatKind::inherited));
  BOOST_TEST(contains(read("results/p/more/model.safetensors"), "built on a donor"));
}

BOOST_AUTO_TEST_CASE(only_the_input_that_expects_a_control_ends_its_caveat) {
  const std::string study = "[stage.problem]\n" + rod + small + R"toml([stage]
model = { use = 'train.gauss_newton', problem = '@problem', network = '@network', steps = 10, warmup = 200, interior_points = 64 }
layers = { use = 'sample.activations', model = '@model' }
mixed = { use = 'sample.activations', model = '@model', shuffle = true }
real = { use = 'similarity.cka', of = '@layers', against = '@layers' }
control = { use = 'similarity.cka', of = '@layers', against = '@mixed' }
chance = { use = 'analysis.chance', of = '@real', shuffled = '@control' }
)toml";
  BOOST_TEST(
      contains(run_expecting_success(study).get_stage("chance").conclusions, "scores highest"));
  const ReportedStage chance =
      run_expecting_success(study, {"--set", "stage.model.steps=0"}).get_stage("chance");
  BOOST_TEST(chance.conclusions.empty());
  BOOST_TEST(chance.has_caveat(CaveatKind::untrained));
  BOOST_TEST(!chance.has_caveat(CaveatKind::shuffled));
}

BOOST_AUTO_TEST_CASE(a_known_solution_or_another_spelling_retrains_nothing) {
  const std::string rest = small + R"toml([stage]
donor = { use = 'train.adam', problem = '@problem', network = '@network', steps = 20 }
graft = { use = 'network.graft', donor = '@donor', layers = 1 }
again = { use = 'train.adam', problem = '@problem', network = '@graft', steps = 20 }
)toml";
  run_expecting_success("[stage.problem]\n" + rod + rest);
  const std::string weights = read("results/p/again/model.safetensors");
  const std::string respelt =
      replace_first(replace_first(rod, "k = 2", "k = 2.0, c = 2"), "= -k * sin(x)", "=-c*sin( x )");
  // Only the problem and the graft, which are views, are made again.
  const RunSummary summary =
      run_expecting_success("[stage.problem]\n" + respelt + "exact = 'k * sin(x)'\n" + rest);
  BOOST_TEST(summary.computed_count == 2U);
  BOOST_TEST(summary.cached_count == 3U);
  BOOST_TEST(column("again/summary", "error").at(0) > 0);
  const std::size_t weights_bytes = sizeof(float) * (12 + 42 + 7);
  BOOST_TEST(read("results/p/again/model.safetensors")
                 .ends_with(weights.substr(weights.size() - weights_bytes)));
  BOOST_TEST(
      run_expecting_success("[stage.problem]\n" + replace_first(rod, "k = 2", "k = 3") + rest)
          .computed_count == 4U);
}

BOOST_AUTO_TEST_CASE(a_problems_identity_is_its_mathematics) {
  const Setting::List edge{held({"edge"}, "u = x")};
  const std::uint64_t usual = problem_of("u_xx + u_yy = 0.3 * x * (1 - u)", edge)->identity();
  BOOST_TEST(problem_of("(x - u * x) * 3 = 10 * (u_yy + u_xx)", edge)->identity() == usual);
  const Setting::List apart{held({Setting::List{{"y.min"}, {"y.max"}}}, "x = u"),
                            held({Setting::List{{"x.max"}, {"x.min"}}}, "u - x = 0")};
  BOOST_TEST(problem_of("u_xx + u_yy = 0.3 * x * (1 - u)", apart)->identity() == usual);
  for (const char* other : {"u_xx + u_yy = 0.3000001 * x * (1 - u)",
                            "u_xx + u_yy = 0.3 * y * (1 - u)", "u_xx + u_xy = 0.3 * x * (1 - u)",
                            "u_xx + u_yy = 0.3 * x * (1 - u) + exp(-1e6 * (x - 0.3)^2)"}) {
    BOOST_TEST(problem_of(other, edge)->identity() != usual, other);
  }
  BOOST_TEST(problem_of("u_xx + u_yy = 0.3 * x * (1 - u)", {apart[0]})->identity() != usual);
}

BOOST_AUTO_TEST_CASE(a_donor_of_the_same_equation_with_its_solution_is_a_selffer) {
  run_expecting_success("axes.from = ['other', 'same']\n[stage.own]\n" + rod + "[stage.same]\n" +
                        rod + "exact = 'k * sin(x)'\n[stage.other]\n" +
                        replace_first(rod, "k = 2", "k = 3") + small +
                        R"toml([stage]
donor = { use = 'train.adam', problem = '@${from}', network = '@network', steps = 20 }
graft = { use = 'network.graft', donor = '@donor', layers = 1 }
again = { use = 'train.adam', problem = '@own', network = '@graft', steps = 20 }
transfer = { use = 'similarity.transfer', of = '@again', over = 'from' }
)toml");
  BOOST_TEST(column("transfer/layers", "selffer_loss").at(0) ==
             column("again/summary", "loss").at(1));
}

BOOST_AUTO_TEST_CASE(an_input_of_another_class_is_rejected_while_planning) {
  const std::string study = "[stage.problem]\n" + rod + small + R"toml([stage]
model = { use = 'train.adam', problem = '@problem', network = '@network' }
layers = { use = 'sample.activations', model = '@model' }
outputs = { use = 'sample.predict', model = '@model' }
)toml";
  expect_validation_error(study +
                              "probe = { use = 'probe.field', of = '@layers', field = '@layers' }",
                          {.code = ErrorCode::type_mismatch,
                           .stage = "probe",
                           .key = "field",
                           .message_parts = {"a field", "activations"}});
  expect_validation_error(study + "settling = { use = 'analysis.dynamics', of = '@outputs' }",
                          {.code = ErrorCode::type_mismatch,
                           .stage = "settling",
                           .key = "of",
                           .message_parts = {"the pairs of a similarity measure"}});
}

BOOST_AUTO_TEST_CASE(a_released_view_makes_its_numbers_again) {
  Activations view;
  int made = 0;
  const auto memo = view.memo<int>([&] { return ++made; });
  const std::weak_ptr<const int> first = memo->get();
  BOOST_TEST(*memo->get() == 1);
  view.release();
  BOOST_TEST(first.expired());
  BOOST_TEST(*memo->get() == 2);
}

BOOST_AUTO_TEST_SUITE_END()
