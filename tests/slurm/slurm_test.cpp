// These run beside a real Slurm, which cluster.sh starts.
#include "slurm/run_log.hpp"
#include "support/manual.hpp"
#include "support/small_study.hpp"
#include "support/workspace.hpp"

using namespace strata::test;
using strata::ErrorCode;

namespace {

const std::string gated = R"(axes.x = [1, 2]
stage.a = { use = 'fake.echo', say = '$x' }
stage.gated = { use = 'fake.echo', of = '@a', over = 'x', gate = 'open' }
stage.b = { use = 'fake.echo', of = '@gated' }
stage.c = { use = 'fake.echo', of = '@b' }
)";

/// Starts a run in the background, and waits until the gated task runs and those after it wait.
const std::string start_gated = R"sh("$strata" run p.toml --executor slurm >run.log 2>&1 & run=$!
await test -s open.log; await grep Submitted run.log
queue_is_empty() { test -z "$(squeue --noheader)"; }
)sh";

} // namespace

BOOST_FIXTURE_TEST_SUITE(slurm, Workspace)

BOOST_AUTO_TEST_CASE(a_study_gives_the_same_results_as_a_local_run) {
  run_expecting_success(small_study, {"--out", "clean", "--cache", "other"});
  const std::string cache = "it's 100%j $(touch injected) cache";
  const Strings options{"--executor", "slurm", "--cache",
                        cache,        "--set", "slurm.batch_seconds=0.25"};
  const RunSummary summary = run_expecting_success(small_study, options);
  const std::string& log = summary.standard_error;
  BOOST_TEST(count_submissions(log) > 0U);
  BOOST_TEST(contains(log, "Submitted 10 tasks in 6 jobs"));
  BOOST_TEST(contains(log, "retrained: 4 computed"));
  BOOST_TEST(summary.computed_count == 21U);
  BOOST_TEST(summary.cached_count == 0U);
  BOOST_TEST(count_lost_jobs(log) == 0U, log);
  BOOST_TEST((outcome("results/p") == outcome("clean")));
  BOOST_TEST(!has("injected"));
  BOOST_TEST(is_empty(directory / cache / "strata-jobs"));
  BOOST_TEST(count_submissions(run_expecting_success(small_study, options).standard_error) == 0U);
}

BOOST_AUTO_TEST_CASE(a_killed_job_resumes_and_an_edit_meanwhile_changes_nothing) {
  write("p.toml", gated);
  const std::string said = shell(start_gated + R"sh(echo broken >p.toml
scancel --state=RUNNING --me
await grep resumed open.log; touch open; wait $run; cat run.log)sh");
  BOOST_TEST(count_lost_jobs(said) == 1U, said);
  BOOST_TEST(contains(said, "of 'gated', was lost (CANCELLED)"));
  BOOST_TEST(read("results/p/c/echo.csv") == "said\n(((1 2)))\n");
}

BOOST_AUTO_TEST_CASE(jobs_get_their_resources_and_an_interrupt_cancels_them) {
  write("p.toml", gated + "[slurm]\npartition = 'long'\naccount = 'lab'\ntime = '9'\ncores = 2");
  const std::string said =
      shell(replace_first(start_gated, "slurm", "slurm --time 1-2 --memory 1.5G") + R"sh(
squeue --noheader --states=PENDING --format='%P %a %l %m %C %r'
kill -INT $run; wait $run || test $? = 130; await queue_is_empty; cat run.log)sh");
  BOOST_TEST(occurrences(said, "long lab 1-02:00:00 1.50G 2 Dependency") == 2U, said);
  BOOST_TEST(contains(said, "the same command"));
}

BOOST_AUTO_TEST_CASE(a_new_run_takes_over_from_one_that_was_killed) {
  write("p.toml", gated);
  shell(start_gated + R"sh(kill -9 $run; "$strata" run p.toml --executor slurm & run=$!
has_two_starts() { test "$(wc -l <open.log)" = 2; }; await has_two_starts
has_three_jobs() { test "$(squeue --noheader | wc -l)" = 3; }; await has_three_jobs
touch open; wait $run)sh");
  BOOST_TEST(read("results/p/c/echo.csv") == "said\n(((1 2)))\n");
}

BOOST_AUTO_TEST_CASE(with_k_a_failure_and_a_crash_cost_only_what_depends_on_them) {
  const RunSummary summary = run_expecting_failure(R"(axes.how = ['crash', 'nan', 'none', 'throw']
stage.a = { use = 'fake.echo', fault = '$how', say = 1 }
stage.b = { use = 'fake.echo', of = '@a' }
stage.report = { use = 'report.markdown', show = '@b' })",
                                                   {"--executor", "slurm", "-k"});
  BOOST_TEST_REQUIRE(summary.failures.size() == 3U);
  const std::map<std::string, ExpectedError> expected_errors{
      {"crash", {.message_parts = {"Its job was lost 3 times"}}},
      {"nan", {.code = ErrorCode::not_finite, .fields = {{"column", "said"}}}},
      {"throw", {.message_parts = {"It was told to fail."}}}};
  for (const ReportedError& failure : summary.failures) {
    BOOST_TEST(has_error({failure}, expected_errors.at(failure.labels.at("how"))));
  }
  BOOST_TEST(occurrences(summary.standard_error, "at how=throw failed.") == 1U);
  BOOST_TEST(read("results/p/b/echo.csv") == "how,said\nnone,(1)\n");
  BOOST_TEST(contains(read("results/p/report.md"), "'a' at how=crash is missing"));
}

BOOST_AUTO_TEST_CASE(a_job_refuses_a_file_that_has_changed_and_the_rest_is_cancelled) {
  write("data", "old");
  write("p.toml", replace_first(gated, "of = '@gated'", "of = '@gated', file = 'data'"));
  const std::string said = shell(start_gated + R"sh(echo new >data; touch open
wait $run || test $? = 1; await queue_is_empty; cat run.log)sh");
  BOOST_TEST(
      contains(said, "'b' (fake.echo) failed. Its job refused to run. A file that it reads"));
  BOOST_TEST(files("results").empty());
}

BOOST_AUTO_TEST_CASE(the_manuals_example_runs) {
  write("study.toml", examples("pipelines", "toml").at(0) + examples("clusters", "toml").at(0));
  BOOST_TEST(
      contains(shell("\"$strata\"" + replace_first(examples("clusters", "sh").at(0), "strata", "")),
               "Submitted 6 tasks in 1 job,"));
}

BOOST_AUTO_TEST_CASE(what_slurm_refuses_is_passed_on) {
  write("p.toml", gated);
  expect_command_error({"run", "p.toml", "--executor", "slurm", "--partition", "absent"},
                       {.message_parts = {"invalid partition specified: absent"}});
}

BOOST_AUTO_TEST_SUITE_END()
