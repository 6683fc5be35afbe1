#include "made_up.hpp"

#include <sstream>

using namespace strata;
using namespace strata::test;

namespace {

const std::string study = R"(title = 'Does it cool?'
axes = { k = [0.05, 0.1], seed = [1, 2] }
stage.problem = { use = 'pde.heat', diffusivity = '$k' }
stage.network = { use = 'network.mlp', width = 12, depth = 2 }
stage.page = { use = 'report.markdown', show = ['@first_try', '@second_try'], limit = 1, note = 'Asked.' }


[stage.first_try]
title = 'A short training'
note = 'It costs $5.'
use = 'train.soap'
problem = '@problem'
network = '@network'
seed = '$seed'
steps = 800
interior_points = 64
boundary_points = 32
error_limit = 0.5

[stage.second_try]
like = 'first_try'
steps = 900
)";

std::string answer_to(const std::vector<std::vector<std::string>>& verdicts_by_task) {
  Gathered<Value> stage{"rest"};
  for (const auto& verdicts : verdicts_by_task) {
    const auto made = std::make_shared<Findings>();
    made->content.verdicts = verdicts;
    stage.items.push_back({{label("k", std::ssize(stage.items))}, made});
  }
  return report("report.markdown", stage).back().bytes.substr(std::string("# A study\n\n").size());
}

std::size_t widest_line(const std::string& text) {
  std::istringstream lines(text);
  std::size_t widest = 0;
  for (std::string line; std::getline(lines, line);) {
    widest = std::max(widest, display_width(line));
  }
  return widest;
}

} // namespace

BOOST_FIXTURE_TEST_SUITE(a_study, Workspace)

BOOST_AUTO_TEST_CASE(the_answer_is_at_most_three_sentences_and_nothing_is_lost) {
  BOOST_TEST(answer_to({{"A is 0.5. B.", "C.", "D.", "E."}}) ==
             "A is 0.5.\n\nC.\n\nD.\n\n## Rest\n\nB.\n\nE.\n\n");
  BOOST_TEST(answer_to({{"A. B. C. D."}}) == "A.\n\nB.\n\nC.\n\n## Rest\n\nD.\n\n");
  BOOST_TEST(answer_to({{"A. B."}, {"A."}}) == "In all 2 cases: A.\n\n## Rest\n\nk=0: B.\n\n");
  BOOST_TEST(answer_to({{"A."}, {"B."}, {"A."}}) == "k=0; k=2: A.\n\nk=1: B.\n\n## Rest\n\n");
  BOOST_TEST(answer_to({{"Layer 1 has 0.5."},
                        {"Layer 2 has 0.1."},
                        {"Layer 1 has 0.25."},
                        {"Layer 1 has 10.0."}})
                 .starts_with("k=0; k=2; k=3: Layer 1 has 0.25–10.0.\n\nk=1: Layer 2 has "
                              "0.1.\n\n## Rest\n\nk=0: Layer 1 has 0.5."));
  const std::string many = answer_to({{"A."}, {"B."}, {"C."}, {"D."}, {"B."}});
  BOOST_TEST(many.starts_with("The findings differ among the 5 cases, and are all listed "
                              "below.\n\nk=1; k=4: B.\n\n## Rest\n\nk=0: A."),
             many);
}

BOOST_AUTO_TEST_CASE(columns_are_words) {
  Table table("t", {"method_a", "specificity_a", "layer_b", "u_x", "r2", "on_denser_graph", "x"});
  table.display_names = {{"r2", "R²"}};
  table.rows = {{"SVCCA", 1.0, 1.0, 1.0, 1.0, 1.0, 1.0}};
  Strings headings;
  for (const std::string& column : table.columns) {
    headings.push_back(heading_of(table, column));
  }
  BOOST_TEST(headings == (Strings{"Method (first)", "Specificity, by SVCCA", "Layer (second)",
                                  "u_x", "R²", "On denser graph", "x"}),
             boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(it_has_titles_the_verification_and_methods_from_resolved_parameters) {
  run_expecting_success(study);
  const std::string page = read("results/p/report.md");
  std::size_t place = 0;
  for (const char* part :
       {"# Does it cool?\n\nAsked.", "![Solution", "Verified: all 8 networks solved the problem",
        "## A short training\n\nIt costs \\$5.", "## Second try\n\n![", "## Methods",
        "`diffusivity` = 0.05 or 0.1", "2 plain hidden layers of 12 tanh units",
        "SOAP (Vyas et al. 2024)", "on a cosine schedule, for 800 steps",
        "“Second try” was the same, but with steps 900.", "Raissi, M.", "Vyas, N."}) {
    place = page.find(part, place);
    BOOST_TEST_REQUIRE(place != std::string::npos,
                       part << " is missing or out of order in " << page);
  }

  // Whatever it tells is in its key, and a heading is in no other.
  for (const auto& [assignment, told] : {std::pair("stage.first_try.title='Brief'", "## Brief"),
                                         std::pair("stage.first_try.note='Cheap.'", "Cheap."),
                                         std::pair("stage.page.title='Other'", "# Other")}) {
    BOOST_TEST(run_expecting_success(study, {"--set", assignment}).computed_count == 1);
    BOOST_TEST(contains(read("results/p/report.md"), told));
  }
  run_expecting_success(study, {"--set", "stage.first_try.error_limit=1e-6"});
  BOOST_TEST(contains(read("results/p/report.md"), "Not verified: of 8 networks, 8 unsolved"));
  expect_validation_error(replace_first(study, "'A short training'", "3"),
                          {.code = ErrorCode::type_mismatch, .key = "title"});
}

BOOST_AUTO_TEST_CASE(the_terminal_shows_the_training_first_and_keeps_to_its_width) {
  write("p.toml",
        R"(title = '層の名前がとても長くて空白を一つも含まない題名でも端末の幅に収まります'
stage.a_prediction = { use = 'sample.predict', model = '@trained', grid = 3 }
stage.problem = { use = 'pde.heat' }
stage.network = { use = 'network.mlp', width = 8, depth = 1 }
stage.trained = { use = 'train.lbfgs', problem = '@problem', network = '@network', steps = 5 }
)");
  for (const std::size_t columns : {40, 72}) {
    const std::string text =
        execute({"COLUMNS=" + std::to_string(columns), STRATA_PROGRAM, "run", "p.toml"}).output;
    BOOST_TEST(widest_line(text) <= columns, text);
    BOOST_TEST(text.find("steps_taken") < text.find("a_prediction"), text);
    BOOST_TEST(contains(text, "a_prediction"));
  }
}

BOOST_AUTO_TEST_SUITE_END()
