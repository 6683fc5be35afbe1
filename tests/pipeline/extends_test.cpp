#include "support/workspace.hpp"

#include <fmt/format.h>

using namespace strata::test;
using strata::ErrorCode;

namespace {

const std::string own_equation = R"toml(extends = "generality"
axes.nu = [0.3, 0.1, 0.2]
[stage.problem]
use = "pde.expression"
domain = { t = [0, 1] }
constants = { nu = "$nu" }
equations = "u_t = -nu * u"
conditions = [{ on = "t.min", hold = "u = 1" }]
)toml";

struct Extending : Workspace {
  std::string shown(const std::string& pipeline, const Strings& options = {}) const {
    write("p.toml", pipeline);
    Strings command{"show", "p.toml"};
    command.insert(command.end(), options.begin(), options.end());
    const auto result = strata(command);
    BOOST_TEST_REQUIRE(result.status == 0, result.errors);
    return result.output;
  }
  /// One stage of the merged pipeline, without its heading.
  std::string stage(const std::string& pipeline, const std::string& name,
                    const Strings& options = {}) const {
    const std::string text = shown(pipeline, options) + "\n";
    const std::size_t start = text.find('\n', text.find("[stage." + name + "]")) + 1;
    return text.substr(start, text.find("\n\n", start) - start);
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(extends, Extending)

BOOST_AUTO_TEST_CASE(an_equation_and_its_axis_make_the_whole_comparison) {
  write("p.toml", own_equation);
  const std::string tasks = strata({"plan", "p.toml", "--tasks"}).output;
  BOOST_TEST(contains(tasks, "nu=0.2, seed=6"));
  BOOST_TEST(contains(tasks, "donor=0.1"));
  BOOST_TEST(contains(tasks, "donor=0.3"));
  BOOST_TEST(!contains(tasks, "donor=0.2"));
  // What is printed is a pipeline of the same tasks.
  write("p.toml", shown(own_equation));
  BOOST_TEST(!contains(read("p.toml"), "extends"));
  BOOST_TEST(strata({"plan", "p.toml", "--tasks"}).output == tasks);
}

BOOST_AUTO_TEST_CASE(a_stage_is_changed_key_by_key_or_replaced_but_for_its_wiring) {
  BOOST_TEST(
      contains(stage(own_equation + "[stage.trained]\nsteps = 1", "retrained"), "steps = 1\n"));
  BOOST_TEST(
      contains(stage(own_equation + "[stage.trained]\nsteps = 1", "trained"), "interior_points"));
  const std::string adam =
      "use = \"train.adam\"\nproblem = \"@problem\"\nnetwork = \"@network\"\nseed = \"$seed\"";
  BOOST_TEST(stage(own_equation + "[stage.trained]\nuse = 'train.adam'", "trained") == adam);
  BOOST_TEST(stage(own_equation, "trained", {"--set", "stage.trained.use=train.adam"}) == adam);
  BOOST_TEST(contains(stage(own_equation + "[stage.trained]\nuse = 'train.adam'", "retrained"),
                      "train.adam"));
  BOOST_TEST(stage("extends = 'quickstart'\n[stage.problem]\nuse = 'pde.poisson'\nsource_y = '$x'",
                   "problem") == "use = \"pde.poisson\"\nsource_y = \"$x\"");
  BOOST_TEST(!contains(shown(own_equation + "[stage]\nreport = false"), "report"));
}

BOOST_AUTO_TEST_CASE(paths_are_relative_to_the_file_that_has_them) {
  std::filesystem::create_directory(directory / "common");
  write("common/a.csv", "1,2\n2,5\n4,1\n");
  write("common/base.toml",
        "title = 'Base'\naxes.unused = [1]\n[stage.a]\nuse = 'data.arrays'\npath = 'a.csv'");
  const std::string pipeline =
      "extends = 'common/base.toml'\n[stage.b]\nlike = 'a'\nshuffle = true";
  BOOST_TEST(contains(run_for_text(pipeline), "Base"));
  BOOST_TEST(occurrences(shown(pipeline), "path = \"common/a.csv\"") == 2U);
  run_expecting_success(shown(pipeline));
}

BOOST_AUTO_TEST_CASE(a_diagnostic_is_located_in_the_file_that_causes_it) {
  const auto locate_error = [&](const std::string& pipeline, const ExpectedError& expected) {
    for (const ReportedError& error : expect_validation_error(pipeline, expected)) {
      if (has_error({error}, expected)) {
        return fmt::format("{}:{}:{}", std::filesystem::path(error.file).filename().string(),
                           error.line, error.column);
      }
    }
    return std::string();
  };
  BOOST_TEST(locate_error("\nextends = 'generalty'", {.code = ErrorCode::unknown_name,
                                                      .fields = {{"suggestion", "generality"}}}) ==
             "bad.toml:2:11");
  BOOST_TEST(locate_error("extends = 'gone.toml'", {.code = ErrorCode::unreadable_file,
                                                    .fields = {{"file", "gone.toml"}}}) ==
             "bad.toml:1:11");
  write("a.toml", "\n\nextends = 'bad.toml'");
  BOOST_TEST(locate_error("extends = 'a.toml'",
                          {.code = ErrorCode::dependency_cycle,
                           .message_parts = {"bad.toml extends a.toml extends bad.toml"}}) ==
             "a.toml:3:11");
  write("a.toml", "[stage.n]\nuse = 'network.mlp'\nwidht = 3");
  BOOST_TEST(locate_error("extends = 'a.toml'", {.code = ErrorCode::unknown_name,
                                                 .fields = {{"name", "widht"}}}) == "a.toml:3:1");
  BOOST_TEST(locate_error("extends = 'generality'",
                          {.code = ErrorCode::missing_value, .fields = {{"name", "problem"}}}) ==
             "bad.toml:1:1");
  BOOST_TEST(locate_error(replace_first(own_equation, "\"$nu\"", "1"),
                          {.code = ErrorCode::axis_mismatch, .stage = "problem"}) ==
             "bad.toml:3:8");
  BOOST_TEST(locate_error(own_equation + "[stage.trainde]\nsteps = 1",
                          {.code = ErrorCode::missing_value,
                           .stage = "trainde",
                           .message_parts = {"no stage of this name"}}) == "bad.toml:9:8");
  BOOST_TEST(locate_error(own_equation + "[stage.svcca]\nuse = 'network.mlp'",
                          {.code = ErrorCode::type_mismatch, .message_parts = {"'svcca'"}})
                 .starts_with("specificity.toml:"));
  expect_validation_error("stage = { a = { like = 'b' }, b = { like = 'a' } }",
                          {.code = ErrorCode::dependency_cycle, .key = "like"});
}

BOOST_AUTO_TEST_CASE(a_problem_with_two_axes_says_which_is_the_task) {
  const std::string two = replace_first(replace_first(own_equation, "[0, 1]", "[0, '$end']"),
                                        "[stage", "axes.end = [1, 2]\n[stage");
  expect_validation_error(two, {.code = ErrorCode::axis_mismatch,
                                .fields = {{"name", "problem"}, {"suggestion", "nu"}},
                                .message_parts = {"task = \"nu\""}});
  write("p.toml", replace_first(two, "[stage", "axes.task = 'nu'\n[stage"));
  BOOST_TEST(strata({"check", "p.toml"}).status == 0);
}

BOOST_AUTO_TEST_CASE(check_notes_how_many_seeds_a_claim_needs) {
  write("p.toml", replace_first(own_equation, "[stage", "axes.seed = [1, 2]\n[stage"));
  const RunSummary summary = run_json_command({"check", "p.toml"});
  BOOST_TEST(contains(summary.notes, "In 'generality': With 2 values of 'seed'"));
  BOOST_TEST(contains(summary.notes, "In 'transfer': With 2 seeds no layer can be decided"));
}

BOOST_AUTO_TEST_SUITE_END()
