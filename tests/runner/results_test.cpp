#include "support/workspace.hpp"

#include <strata/core/error.hpp>

using namespace strata::test;
using strata::CaveatKind;
using strata::ErrorCode;

namespace {

const std::string sweep = R"(axes.how = ['file', 'none']
stage.a = { use = 'fake.echo', fault = '$how', say = 1 }
stage.b = { use = 'fake.echo', of = '@a' }
stage.other = { use = 'fake.echo', say = 2 }
stage.report = { use = 'report.markdown', show = ['@b', '@other'] }
)";

} // namespace

BOOST_FIXTURE_TEST_SUITE(results, Workspace)

BOOST_AUTO_TEST_CASE(stale_files_go_and_the_users_stay) {
  run_expecting_success(sweep);
  BOOST_TEST(read("results/p/a/how=file.txt") == "1");
  write("results/p/b/notes.txt", "mine");
  BOOST_TEST(
      contains(run_expecting_success("stage.a = { use = 'fake.echo' }").standard_error,
               "Removed 4 stale files: a/how=file.txt, b/echo.csv, other/echo.csv, report.md."));
  BOOST_TEST(strata::keys_of(files("results/p")) ==
             (Strings{"a/echo.csv", "b/notes.txt", "run.json"}));
}

BOOST_AUTO_TEST_CASE(a_file_that_strata_did_not_write_is_never_overwritten) {
  for (const std::string name : {"run.json", "report.md", "b/echo.csv", "a/how=file.txt"}) {
    write("results/p/" + name, "mine");
    const auto result = run(sweep);
    BOOST_TEST(result.status != 0);
    BOOST_TEST(contains(result.errors, name));
    BOOST_TEST((files("results/p") == std::map<std::string, std::string>{{name, "mine"}}));
    remove(directory / "results/p" / name);
  }
}

BOOST_AUTO_TEST_CASE(a_run_of_some_stages_leaves_the_independent_ones_alone) {
  run_expecting_success(sweep);
  run_expecting_success(sweep, {"a", "--set", "stage.a.say=5"});
  BOOST_TEST(read("results/p/a/echo.csv") == "how,said\nfile,5\nnone,5\n");
  BOOST_TEST(!has("results/p/b/echo.csv"));
  BOOST_TEST(read("results/p/other/echo.csv") == "said\n2\n");
  BOOST_TEST(contains(read("results/p/run.json"), "\"other\": [\n   {"));
}

BOOST_AUTO_TEST_CASE(a_failure_names_its_task_and_leaves_the_results_as_they_were) {
  run_expecting_success(sweep);
  const auto before = files("results");
  const std::size_t entries = files("cache").size();
  for (const auto& [how, code] : std::map<std::string, ErrorCode>{
           {"throw", ErrorCode::invalid_input}, {"nan", ErrorCode::not_finite}}) {
    const RunSummary summary = run_expecting_failure(sweep, {"--set", "axes.how=['" + how + "']"});
    BOOST_TEST_REQUIRE(summary.failures.size() == 1U);
    BOOST_TEST(has_error(summary.failures, {.code = code, .stage = "a"}));
    BOOST_TEST(summary.failures.front().labels.at("how") == how);
    BOOST_TEST(contains(summary.standard_error, "'a' (fake.echo) at how=" + how + " failed."));
    BOOST_TEST((files("results") == before));
    BOOST_TEST(files("cache").size() == entries);
  }
}

BOOST_AUTO_TEST_CASE(with_k_the_rest_runs_and_the_report_says_what_is_missing) {
  const RunSummary summary =
      run_expecting_failure(sweep, {"-k", "--set", "axes.how=['none','throw']"});
  BOOST_TEST(summary.computed_count == 4U);
  BOOST_TEST(summary.failures.size() == 1U);
  BOOST_TEST(summary.skipped_count == 1U);
  BOOST_TEST(!summary.get_stage("a").is_final);
  BOOST_TEST(summary.get_stage("other").caveats.empty());
  const ReportedCaveat& caveat = summary.get_stage("b").get_caveat(CaveatKind::task_failed);
  BOOST_TEST(caveat.stage == "a");
  BOOST_TEST(caveat.labels.at("how") == "throw");
  BOOST_TEST(read("results/p/b/echo.csv") == "how,said\nnone,(1)\n");
  BOOST_TEST(contains(read("results/p/report.md"), "'a' at how=throw is missing"));
}

BOOST_AUTO_TEST_CASE(no_name_leads_out_of_the_folder) {
  BOOST_TEST(run(sweep, {"--set", "axes.how=['escape']"}).status == 1);
  run_expecting_success(
      "axes.v = ['../../x', '=1']\nstage.a = { use = 'fake.echo', say = '$v', fault = 'file' }");
  BOOST_TEST(strata::keys_of(files("results")) ==
             (Strings{"p/a/echo.csv", "p/a/v=%3D1.txt", "p/a/v=..%2F..%2Fx.txt", "p/run.json"}));
  BOOST_TEST(contains(read("results/p/a/echo.csv"), "'=1,'=1"));
  expect_validation_error("[stage.'../a']\nuse = 'fake.echo'",
                          {.code = ErrorCode::syntax_error, .stage = "../a"});
}

BOOST_AUTO_TEST_CASE(an_interrupt_stops_the_run_and_says_how_to_go_on) {
  write("p.toml", "stage.a = { use = 'fake.echo', fault = 'hang' }");
  const auto result = execute({"timeout", "--preserve-status", "--foreground", "-s", "INT", "2",
                               STRATA_PROGRAM, "run", "p.toml"});
  BOOST_TEST(result.status == 130);
  BOOST_TEST(contains(result.errors, "the same command"));
  BOOST_TEST(files("results").empty());
}

BOOST_AUTO_TEST_SUITE_END()
