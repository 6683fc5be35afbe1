// The verification of networks, mostly on problems whose exact solutions the pipeline omits.
#include "support/workspace.hpp"

#include <algorithm>
#include <cmath>

using namespace strata::test;
using strata::CaveatKind;
using strata::ErrorCode;

namespace {

/// Returns a pipeline that trains a small network on `problem`, with the trainer's further `keys`.
std::string make_training_pipeline(const std::string& problem,
                                   const std::string& keys = "steps = 3000") {
  return "[stage.problem]\nuse = 'pde.expression'\n" + problem +
         "\n[stage.network]\nuse = 'network.mlp'\nwidth = 12\ndepth = 3\n"
         "[stage.trained]\nuse = 'train.soap'\nproblem = '@problem'\nnetwork = '@network'\n"
         "interior_points = 128\nboundary_points = 32\n" +
         keys + "\n";
}

const std::string rod = R"toml(domain = { x = [0, 0.1], t = [0, 120] }
equations = "u_t = 1.2e-5 * u_xx"
conditions = [
  { on = "t.min", hold = "u = 300 + 20 * cos(pi * x / 0.1)" },
  { on = ["x.min", "x.max"], hold = "u_x = 0" },
]
)toml";
const std::string rod_solution =
    "exact = '300 + 20 * cos(pi * x / 0.1) * exp(-1.2e-3 * pi^2 * t)'\n";

const std::string epidemic = R"toml(domain = { t = [0, 60] }
unknowns = ["S", "I", "R"]
constants = { b = "$rate" }
equations = ["S_t = -b * I * S", "I_t = b * I * S - I / 4", "R_t = I / 4"]
conditions = [{ on = "t.min", hold = ["S = 0.995", "I = 0.005", "R = 0"] }]
)toml";

/// Returns the keys of a problem on the unit interval in t.
std::string make_ode(const std::string& equations, const std::string& conditions) {
  return "domain = { t = [0, 1] }\n" + equations + "\nconditions = [" + conditions + "]\n";
}

/// Returns the keys of a problem on the unit square in x and t.
std::string make_pde(const std::string& equation, const std::string& conditions) {
  return "domain = { x = [0, 1], t = [0, 1] }\nequations = '" + equation + "'\nconditions = [" +
         conditions + "]\n";
}

struct VerificationFixture : Workspace {
  /// Returns the number of networks of the stage `trained` that have `status`.
  std::size_t count_status(const std::string& status) const {
    return std::ranges::count(read_text_column("trained/summary", "status"), status);
  }
  double get_estimate() const { return column("trained/summary", "error_estimate").at(0); }
  /// Checks that `strata check` accepts `problem` without an error or a note.
  void expect_accepted(const std::string& problem) const {
    write("p.toml", make_training_pipeline(problem));
    const auto result = strata({"check", "p.toml"});
    BOOST_TEST((result.status == 0 && result.errors.empty()), problem << result.errors);
  }
};

/// Returns the first caveat of `kind` that the stage `trained` has in `summary`.
ReportedCaveat get_training_caveat(const RunSummary& summary, CaveatKind kind) {
  return summary.get_stage("trained").get_caveat(kind);
}

} // namespace

BOOST_FIXTURE_TEST_SUITE(status, VerificationFixture)

BOOST_AUTO_TEST_CASE(the_estimate_is_the_true_error_relative_to_the_spread) {
  for (const char* steps : {"steps = 5", "steps = 200"}) {
    run_expecting_success(make_training_pipeline(rod, steps));
    const double estimated_error = get_estimate();
    const std::size_t solved_count = count_status("solved");
    run_expecting_success(make_training_pipeline(rod + rod_solution, steps));
    BOOST_TEST(std::abs(estimated_error - get_estimate()) < 0.05 * get_estimate() + 1e-3);
    BOOST_TEST(count_status("solved") == solved_count);
    BOOST_TEST(solved_count == (get_estimate() <= 0.05 ? 1U : 0U));
  }
  BOOST_TEST(count_status("solved") == 1U);
}

BOOST_AUTO_TEST_CASE(an_offset_does_not_hide_an_error) {
  const RunSummary summary =
      run_expecting_success(make_training_pipeline(rod + rod_solution, "steps = 5"));
  BOOST_TEST(column("trained/summary", "error").at(0) < 0.05);
  BOOST_TEST(count_status("unsolved") == 1U);
  BOOST_TEST(contains(get_training_caveat(summary, CaveatKind::unsolved).hint, "`steps`"));
}

BOOST_AUTO_TEST_CASE(trivial_solutions_get_no_conclusion_and_a_hint_that_works) {
  const std::string study =
      "extends = 'specificity'\naxes = { rate = [0.6, 0.8, 1.0], seed = [1, 2, 3] }\n"
      "[stage.problem]\nuse = 'pde.expression'\n" +
      epidemic + "[stage.generality]\ngeneral_under = 0.2\nspecific_over = 0.3\n";
  const RunSummary summary =
      run_expecting_success(study + "[stage.trained]\nuse = 'train.adam'\nsteps = 4000");
  BOOST_TEST(count_status("unsolved") == 9U);
  const ReportedCaveat caveat = get_training_caveat(summary, CaveatKind::unsolved);
  BOOST_TEST(!caveat.is_control);
  BOOST_TEST(contains(caveat.hint, "\"train.auto\""));
  BOOST_TEST(contains(caveat.cause, "'inside'"));
  const ReportedStage& generality = summary.get_stage("generality");
  BOOST_TEST(generality.has_caveat(CaveatKind::unsolved));
  BOOST_TEST(contains(generality.doubts, "No verdict"));
  BOOST_TEST(generality.conclusions.empty());
  BOOST_TEST(read_text_column("generality/layers", "verdict") == Strings(4),
             boost::test_tools::per_element());

  const RunSummary corrected =
      run_expecting_success(study + "[stage.trained]\nuse = 'train.auto'\ntolerance = 0.01");
  BOOST_TEST(contains(corrected.get_stage("generality").conclusions, "By SVCCA"));
  BOOST_TEST(count_status("solved") == 9U);
}

BOOST_AUTO_TEST_CASE(a_transfer_whose_loss_jumps_with_the_horizon_has_not_diverged) {
  run_expecting_success(
      "extends = 'agreement'\naxes = { rate = [0.6, 1.0], seed = [1, 2], copied = [4] }\n"
      "[stage.trained]\nuse = 'train.auto'\ntolerance = 0.01\n[stage.problem]\nuse = "
      "'pde.expression'\n" +
      epidemic);
  BOOST_TEST(column("transfer/layers", "specificity").at(0) > 1);
}

BOOST_AUTO_TEST_CASE(a_cavity_with_a_small_loss_and_a_wrong_flow_is_unsolved) {
  const RunSummary summary = run_expecting_success(
      replace_first(make_training_pipeline(R"toml(domain = { x = [0, 1], y = [0, 1] }
unknowns = ["u", "v", "p"]
equations = ["u * u_x + v * u_y + p_x = (u_xx + u_yy) / 10", "u * v_x + v * v_y + p_y = (v_xx + v_yy) / 10", "u_x + v_y = 0"]
conditions = [
  { on = "y.max", hold = ["u = sin(pi * x)^2", "v = 0"], weight = 400 },
  { on = ["x.min", "x.max", "y.min"], hold = ["u = 0", "v = 0"], weight = 400 },
])toml"),
                    "train.soap", "train.adam"));
  BOOST_TEST(count_status("unsolved") == 1U);
  BOOST_TEST(contains(get_training_caveat(summary, CaveatKind::unsolved).cause, "'inside'"));
}

BOOST_AUTO_TEST_CASE(a_singular_corner_has_a_large_loss_and_is_solved) {
  // Its residual cannot vanish at the corner, where the solution goes as r^(2/3).
  run_expecting_success(
      replace_first(make_training_pipeline(R"toml(domain = { x = [-1, 1], y = [-1, 1] }
within = { vertices = [[-1, -1], [1, -1], [1, 0], [0, 0], [0, 1], [-1, 1]] }
equations = "-u_xx - u_yy = 1"
conditions = [{ on = "edge", hold = "u = 0", weight = 100 }])toml",
                                           "steps = 60"),
                    "train.soap", "train.gauss_newton"),
      {"--set", "stage.trained.interior_points=512", "--set", "stage.trained.boundary_points=128"});
  BOOST_TEST(column("trained/summary", "loss").at(0) > 0.01);
  BOOST_TEST(count_status("solved") == 1U);
}

BOOST_AUTO_TEST_CASE(an_unknown_that_only_accumulates_needs_its_initial_value) {
  expect_validation_error(make_training_pipeline(replace_first(
                              replace_first(epidemic, ", \"R = 0\"", ""), "\"$rate\"", "1")),
                          {.code = ErrorCode::ill_posed_problem,
                           .key = "problem",
                           .message_parts = {"need 3 conditions along t, and have 2"}});
}

BOOST_AUTO_TEST_CASE(a_tank_that_runs_dry_has_a_finite_gradient) {
  run_expecting_success(make_training_pipeline(
      "domain = { t = [0, 3] }\nequations = 'u_t = -sqrt(max(u, 0))'\n"
      "conditions = [{ on = 't.min', hold = 'u = 1' }]\nexact = 'max(1 - t / 2, 0)^2'"));
  BOOST_TEST(count_status("solved") == 1U);
}

BOOST_AUTO_TEST_CASE(a_pressure_counts_up_to_a_function_of_time) {
  const std::string channel = R"toml(domain = { x = [0, 1], t = [0, 1] }
unknowns = ["u", "p"]
equations = ["u_x = cos(t)", "u_t + p_x = 0"]
conditions = [{ on = "x.min", hold = "u = 0" }]
)toml";
  run_expecting_success(make_training_pipeline(
      channel + "exact = { u = 'x * cos(t)', p = 'x^2 / 2 * sin(t) + 7 + 3 * t^2' }"));
  BOOST_TEST(count_status("solved") == 1U);
  run_expecting_success(
      make_training_pipeline(channel + "exact = { u = 'x * cos(t)', p = 'x^2 / 2 * sin(t) + x' }"));
  BOOST_TEST(count_status("unsolved") == 1U);
}

BOOST_AUTO_TEST_CASE(an_unknown_without_a_known_solution_is_verified_too) {
  run_expecting_success(make_training_pipeline(
      make_ode("unknowns = ['u', 'v']\nequations = ['u_t = 1', 'v_t = 200 * cos(200 * t)']",
               "{ on = 't.min', hold = ['u = 0', 'v = 0'] }") +
          "exact = { u = 't' }",
      "steps = 500"));
  BOOST_TEST(column("trained/summary", "error").at(0) < 0.05);
  BOOST_TEST(count_status("unsolved") == 1U);
}

BOOST_AUTO_TEST_CASE(error_limit_and_verify_change_the_status_without_retraining) {
  const std::string pipeline = make_training_pipeline(rod, "steps = 300");
  run_expecting_success(pipeline);
  BOOST_TEST(count_status("solved") == 1U);
  const double loss = column("trained/summary", "loss").at(0);
  BOOST_TEST(run_expecting_success(pipeline + "error_limit = 1e-4").computed_count == 0U);
  BOOST_TEST(count_status("unsolved") == 1U);
  BOOST_TEST(run_expecting_success(pipeline + "verify = false").has_caveat(CaveatKind::unverified));
  BOOST_TEST(count_status("unverified") == 1U);
  BOOST_TEST(column("trained/summary", "loss").at(0) == loss);
}

BOOST_AUTO_TEST_CASE(the_numerical_reference_is_computed_once_for_all_seeds) {
  const auto count_cache_entries = [&](const std::string& seeds, const std::string& keys) {
    const std::string cache = "cache" + seeds + keys;
    run_expecting_success("axes.seed = [" + seeds + "]\n" +
                              make_training_pipeline(rod, "steps = 5\nseed = '$seed'\n" + keys),
                          {"--cache", cache, "-j", "2"});
    return files(cache).size();
  };
  for (const char* seeds : {"1", "1, 2, 3, 4"}) {
    BOOST_TEST(count_cache_entries(seeds, "") == count_cache_entries(seeds, "verify = false") + 1);
  }
}

BOOST_AUTO_TEST_CASE(provably_underdetermined_problems_are_rejected) {
  const std::string sides = "{ on = ['x.min', 'x.max'], hold = 'u = 1' }";
  const std::string start = "{ on = 't.min', hold = 'u = sin(x)' }";
  const std::vector<std::pair<std::string, std::string>> problems{
      {make_ode("unknowns = ['u', 'v']\nequations = 'u_t = v'", "{ on = 't.min', hold = 'u = 1' }"),
       "1 equation for 2 unknowns"},
      {make_ode("equations = 'u_tt = -u'", "{ on = 't.min', hold = 'u = 1' }"),
       "2 conditions along t, and have 1"},
      {make_ode("equations = 'u_t = 1 - u'", ""), "1 condition along t, and have none"},
      {make_pde("u_t = u_xx + 1", sides), "1 condition along t, and have none"},
      {make_pde("u_tt = u_xx", sides + "," + start), "2 conditions along t, and have 1"},
      {make_pde("u_t = u_xx + sin(2 * pi * x)", "") + "periodic = 'x'", "along t"}};
  for (const auto& [problem, cause] : problems) {
    expect_validation_error(make_training_pipeline(problem), {.code = ErrorCode::ill_posed_problem,
                                                              .stage = "trained",
                                                              .key = "problem",
                                                              .message_parts = {cause}});
    run_expecting_success(make_training_pipeline(problem, "steps = 2\nverify = false"));
    BOOST_TEST(count_status("unverified") == 1U);
  }
}

BOOST_AUTO_TEST_CASE(points_periods_constraints_and_singular_ends_count_as_conditions) {
  expect_accepted(make_ode("equations = 'u_tt = -u'",
                           "{ at = [0.3], hold = 'u = 1' }, { at = [1], hold = 'u = 0' }"));
  expect_accepted(make_ode("equations = 'u_t + u = sin(2 * pi * t)'", "") + "periodic = 't'");
  expect_accepted(make_ode("equations = 'u_tt = 1'", "") + "constrain = 't * (1 - t) * u'");
  expect_accepted(
      make_ode("equations = 't * u_tt + u_t + t * u = 0'", "{ on = 't.max', hold = 'u = 1' }"));
  expect_accepted(make_ode("equations = 'u_tt + u_t / t = 1'", "{ on = 't.max', hold = 'u = 1' }"));
  expect_accepted(make_ode("unknowns = ['u', 'v']\nequations = ['u_t + v_t = v', 'u_t + v_t = u']",
                           "{ on = 't.min', hold = 'u = 1' }"));
  expect_accepted(make_pde("u_t + (x - 0.5) * u_x = 0", "{ on = 't.min', hold = 'u = sin(x)' }"));
  expect_accepted(make_pde("u_t = u_xx + sin(2 * pi * t)", "{ on = 'edge', hold = 'u = 0' }") +
                  "periodic = 't'");
  expect_accepted(
      make_pde("u_t = u_xx",
               "{ on = ['x.min', 'x.max'], hold = 'u = 0' }, { at = [0.5, 0], hold = 'u = 1' }"));
}

BOOST_AUTO_TEST_CASE(other_ill_posed_problems_are_unverified_with_the_reason) {
  const std::string start = "{ on = 't.min', hold = 'u = sin(pi * x)' }";
  struct Case {
    std::string problem, expected_cause, expected_hint;
  };
  const std::vector<Case> cases{
      {make_ode("equations = 'u_tt + pi^2 * u = 0'", "{ on = 'edge', hold = 'u = 0' }"),
       "0 solves the problem", "Add the source"},
      {make_pde("u_t = u_xx", start + ", { on = 'x.min', hold = 'u = 0' }"), "2 conditions along x",
       "\"x.min\" or \"x.max\""},
      {make_ode("equations = 'u_t = -u'", "{ on = 'edge', hold = 'u = 1' }"),
       "1 condition along t, and have 2", "\"edge\" includes"},
      {make_ode("equations = 'u_t = u^2'", "{ on = 't.min', hold = 'u = 2' }"), "may blow up",
       "More steps would not help"}};
  for (const auto& [problem, expected_cause, expected_hint] : cases) {
    const RunSummary summary =
        run_expecting_success(make_training_pipeline(problem, "steps = 300"));
    BOOST_TEST(count_status("unverified") == 1U, problem);
    const ReportedCaveat caveat = get_training_caveat(summary, CaveatKind::unverified);
    BOOST_TEST(contains(caveat.cause, expected_cause));
    BOOST_TEST(contains(caveat.hint, expected_hint));
  }
}

BOOST_AUTO_TEST_CASE(a_loaded_model_is_verified_on_its_problem) {
  run_expecting_success(make_training_pipeline(rod, "steps = 300\nverify = false"));
  write("saved.safetensors", read("results/p/trained/model.safetensors"));
  const auto make_loading_pipeline = [](const std::string& problem) {
    return "[stage.problem]\nuse = 'pde.expression'\n" + problem +
           "[stage.trained]\nuse = 'data.model'\npath = 'saved.safetensors'\nproblem = '@problem'";
  };
  const RunSummary summary = run_expecting_success(make_loading_pipeline(rod));
  BOOST_TEST(summary.get_stage("trained").caveats.empty());
  BOOST_TEST(summary.notes.empty());
  BOOST_TEST(count_status("solved") == 1U);
  run_expecting_success(make_loading_pipeline(replace_first(rod, "1.2e-5", "5e-5")));
  BOOST_TEST(count_status("unsolved") == 1U);
}

BOOST_AUTO_TEST_SUITE_END()
