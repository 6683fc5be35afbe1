// Verdicts on networks that were trained elsewhere.
#include "support/workspace.hpp"

#include <fmt/format.h>

#include <random>

using namespace strata::test;
using strata::CaveatKind;
using strata::ErrorCode;

namespace {

struct Outside : Workspace {
  /// Each network is one layer of two neurons: a signal that all share, and its own noise. Its
  /// untrained form has `kept` of the signal.
  void write_networks(double kept) const {
    std::mt19937 random(1);
    std::normal_distribution<double> noise(0, 0.3);
    const auto layer = [&](double signal) {
      std::string text = "a,b\n";
      for (int point = 0; point < 200; ++point) {
        text += fmt::format("{},{}\n", signal * std::sin(point) + noise(random),
                            signal * std::cos(point) + noise(random));
      }
      return text;
    };
    for (int task = 1; task <= 2; ++task) {
      for (int seed = 1; seed <= 4; ++seed) {
        write(fmt::format("{}_{}.csv", task, seed), layer(1));
        write(fmt::format("{}_{}_before.csv", task, seed), layer(kept));
      }
    }
  }
  void write_scores(double last) const {
    std::string text = "file,score\n";
    for (int network = 0; network < 8; ++network) {
      text += fmt::format("{}_{}.csv,{}\n", network / 4 + 1, network % 4 + 1,
                          network == 7 ? last : 0.9);
    }
    write("scores.csv", text);
  }

  /// Runs the study, and returns the conclusions of the stage `name`.
  Strings run_for_conclusions(const std::string& name = "generality") const {
    return run_expecting_success(study).get_stage(name).conclusions;
  }

  std::string study = R"toml(axes = { task = [1, 2], seed = [1, 2, 3, 4] }
stage.cka = { use = 'similarity.cka', of = '@arrays', over = ['task', 'seed'] }
stage.generality = { use = 'analysis.generality', of = '@cka', general_under = 0.1, specific_over = 0.2 }
[stage.arrays]
use = 'data.arrays'
path = '${task}_${seed}.csv'
)toml";
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(outside, Outside)

BOOST_AUTO_TEST_CASE(without_a_score_the_verdict_says_so_and_a_low_score_withholds_it) {
  write_networks(0);
  BOOST_TEST(contains(run_for_conclusions(), "training was not checked, layer 1 is general"));
  study += "scores = 'scores.csv'\nsolved_over = 0.8\n";
  write_scores(0.85);
  BOOST_TEST(contains(run_for_conclusions(), "inputs), layer 1 is general"));
  write_scores(0.5);
  const ReportedStage generality = run_expecting_success(study).get_stage("generality");
  BOOST_TEST(generality.conclusions.empty());
  BOOST_TEST(contains(generality.doubts, "No verdict"));
  BOOST_TEST((generality.get_caveat(CaveatKind::unsolved).labels ==
              std::map<std::string, std::string>{{"task", "2"}, {"seed", "4"}}));
  write("scores.csv", "file,score\n1_1.csv,0.9\n");
  expect_validation_error(study, {.code = ErrorCode::missing_value,
                                  .key = "scores",
                                  .fields = {{"file", "scores.csv"}, {"name", "1_2.csv"}}});
}

BOOST_AUTO_TEST_CASE(a_layer_that_is_as_like_its_untrained_form_is_not_general) {
  study += "untrained = '${task}_${seed}_before.csv'\n";
  write_networks(0);
  BOOST_TEST(contains(run_for_conclusions(), "layer 1 is general"));
  write_networks(3);
  BOOST_TEST(contains(run_for_conclusions(), "layer 1 is unchanged by training"));
}

BOOST_AUTO_TEST_CASE(a_distance_that_grows_between_tasks_is_a_drop) {
  write_networks(0);
  for (int seed = 1; seed <= 4; ++seed) { // Task 2's networks now share nothing.
    write(fmt::format("2_{}.csv", seed), read(fmt::format("2_{}_before.csv", seed)));
  }
  run_expecting_success(replace_first(study, "similarity.cka", "similarity.gulp"));
  const std::vector<double> distances = column("generality/distances", "rho");
  BOOST_TEST(distances.at(1) > 1.2 * distances.at(0));
  BOOST_TEST(column("generality/layers", "drop").at(0) == distances[1] / distances[0] - 1,
             boost::test_tools::tolerance(0.01));
  BOOST_TEST(column("generality/layers", "p").at(0) < 0.2);
}

BOOST_AUTO_TEST_CASE(transfer_losses_come_from_a_table) {
  write_networks(0);
  study +=
      "[stage.agreement]\nuse = 'analysis.agreement'\nof = '@generality'\nlosses = 'losses.csv'";
  const std::string header = "layer,selffer_loss,transfer_loss\n";
  write("losses.csv", header + "1,0.9,39\n1,1,40\n1,1.1,41\n");
  BOOST_TEST(
      contains(run_for_conclusions("agreement"), "layer 1 is specific (specificity over 10)"));
  BOOST_TEST(column("agreement/layers", "specificity_b").at(0) == 40,
             boost::test_tools::tolerance(1e-9));
  write("losses.csv", header + "1,1,40\n2,1,40\n");
  expect_validation_error(study,
                          {.code = ErrorCode::unknown_name,
                           .fields = {{"file", "losses.csv"}, {"line", "3"}, {"name", "2"}}});
  write("losses.csv", "seed," + header + "1,1,1,40\n2,1,1.1,41\n1,1,1.2,42\n");
  expect_validation_error(study, {.code = ErrorCode::duplicate_name,
                                  .fields = {{"file", "losses.csv"}, {"line", "4"}}});
  write("losses.csv", header + "1,0,40\n");
  expect_validation_error(
      study, {.code = ErrorCode::out_of_range,
              .fields = {{"file", "losses.csv"}, {"column", "selffer_loss"}, {"value", "0"}}});
}

BOOST_AUTO_TEST_SUITE_END()
