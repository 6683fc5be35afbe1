#include "support/workspace.hpp"

#include <algorithm>

using namespace strata::test;
using strata::CaveatKind;

namespace {

struct MainJob : Workspace {
  std::string quickstart = read(STRATA_SOURCE "/pipelines/quickstart.toml");
  Strings short_run_options{"--set", "stage.trained.steps=20", "--set", "stage.activations.grid=30",
                            "--set", "axes.seed=[1,2,3]"};

  /// The tables and models, less the one table that holds times.
  std::map<std::string, std::string> outputs(const Strings& options) const {
    Strings all = short_run_options;
    all.insert(all.end(), options.begin(), options.end());
    run_expecting_success(quickstart, all);
    auto output_files = files("results/p");
    for (const char* timed : {"run.json", "report.html", "agreement/summary.csv"}) {
      BOOST_TEST(output_files.erase(timed) == 1U);
    }
    return output_files;
  }
};

/// Counts the verdicts of the quickstart's two methods in `report`. One test requires them and one
/// forbids them, so a rewording fails the first.
std::size_t count_method_verdicts(const std::string& report) {
  return occurrences(report, "By SVCCA") + occurrences(report, "By transfer");
}

} // namespace

BOOST_FIXTURE_TEST_SUITE(main_job, MainJob)

BOOST_AUTO_TEST_CASE(the_quickstart_finds_the_first_layers_general_by_both_methods) {
  run_expecting_success(quickstart);
  for (const char* method : {"generality", "transfer"}) {
    const Strings verdicts = read_text_column(std::string(method) + "/layers", "verdict");
    BOOST_TEST(verdicts.front() == "general", method);
    BOOST_TEST(verdicts.back() == "specific", method);
  }
  BOOST_TEST(std::ranges::max(column("trained/summary", "error")) < 0.01);

  BOOST_TEST(count_method_verdicts(read("results/p/report.html")) >= 2U);

  const auto transfer = column("transfer/layers", "specificity");
  BOOST_TEST(std::max(transfer[0], transfer[1]) < transfer[2]);
  BOOST_TEST(transfer[3] > std::max(transfer[2], 10.0));
}

BOOST_AUTO_TEST_CASE(the_bytes_do_not_depend_on_cores_or_on_the_cache) {
  const auto alone = outputs({"-j", "1"});
  BOOST_TEST(alone.contains("trained/x=0.6,seed=1.safetensors"));
  BOOST_TEST((outputs({"-j", "1"}) == alone));
  BOOST_TEST((outputs({"-j", "3", "--cache", "other"}) == alone));
}

BOOST_AUTO_TEST_CASE(unsolved_networks_get_tables_and_no_verdict) {
  const RunSummary summary = run_expecting_success(quickstart, short_run_options);
  for (const char* name : {"generality", "transfer", "agreement"}) {
    const ReportedStage& stage = summary.get_stage(name);
    BOOST_TEST(stage.conclusions.empty(), name);
    BOOST_TEST(contains(stage.doubts, "No verdict"));
    const ReportedCaveat& caveat = stage.get_caveat(CaveatKind::unsolved);
    BOOST_TEST((caveat.labels == std::map<std::string, std::string>{{"x", "0.0"}, {"seed", "1"}}),
               name);
    BOOST_TEST(contains(caveat.hint, "raise `steps`"));
  }
  const std::string report = read("results/p/report.html");
  BOOST_TEST(contains(report, "No verdict"));
  BOOST_TEST(contains(report, "at x=0, seed=1 is unsolved"));
  BOOST_TEST(contains(report, "raise <code>steps</code>"));
  BOOST_TEST(count_method_verdicts(report) == 0U);
  BOOST_TEST(column("generality/layers", "specificity").size() == 4U);
}

BOOST_AUTO_TEST_CASE(a_training_that_diverges_says_at_which_step) {
  const RunSummary summary =
      run_expecting_failure(quickstart, {"--set", "stage.trained.learning_rate=1e6"});
  BOOST_TEST(
      has_error(summary.failures, {.stage = "trained", .message_parts = {"diverged at step 3:"}}));
}

BOOST_AUTO_TEST_CASE(a_users_measure_works_with_every_analysis_and_reporter) {
  quickstart += "[stage.svcca]\nuse = 'fake.measure'\n"
                "[stage.figures]\nuse = 'report.figures'\nshow = ['@agreement', '@svcca']\n"
                "[stage.page]\nuse = 'report.markdown'\nshow = ['@agreement']\n";
  const auto output_files = outputs({});
  BOOST_TEST(
      contains(output_files.at("agreement/layers.csv"), "\n1,\"own (fault=none, over inputs)\","));
  BOOST_TEST(output_files.at("figures/svcca-matrices.pdf").starts_with("%PDF"));
  BOOST_TEST(contains(output_files.at("report.md"), "| own (fault=none, over inputs) |"));
  short_run_options.insert(short_run_options.end(), {"--set", "stage.svcca.fault='nan'"});
  BOOST_TEST(
      has_error(run_expecting_failure(quickstart, short_run_options).failures,
                {.stage = "svcca", .message_parts = {"gave nan for layer 1 at x=0, seed=1"}}));
}

BOOST_AUTO_TEST_SUITE_END()
