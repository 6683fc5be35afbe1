#include "made_up.hpp"

#include <boost/test/unit_test.hpp>

#include <cmath>
#include <random>

using namespace strata;
using namespace strata::test;

namespace {

Labelled<Value> svcca(const std::vector<double>& values, Labels labels = {}) {
  return {std::move(labels), scores("SVCCA", {0.015, 0.03}, values)};
}
Labelled<Value> transfer(const std::vector<double>& values, Labels labels = {}) {
  return {std::move(labels), scores("transfer", {3, 10}, values)};
}

} // namespace

BOOST_AUTO_TEST_SUITE(agreement)

BOOST_AUTO_TEST_CASE(each_method_is_judged_by_its_own_limits, *boost::unit_test::tolerance(1e-12)) {
  const auto made = Call("analysis.agreement")
                        .inputs("of", {{"", {svcca({0.008, 0.002, 0.029, 0.05})}},
                                       {"", {transfer({1.5, 1.5, 120, 4900})}}})
                        .run();
  // Ranks 2 1 3 4 against 1.5 1.5 3 4.
  BOOST_TEST(number(made->table("summary"), 0, "spearman") == 4.5 / std::sqrt(5 * 4.5));
  const auto& verdicts = made->content.verdicts;
  BOOST_TEST(verdicts.at(0).starts_with(
      "By SVCCA, layers 1 and 2 are general (specificity under 0.015), layer 4 is specific "
      "(specificity over 0.03), and layer 3 is undecided, which about"));
  BOOST_TEST(verdicts.at(1).contains("layers 3 and 4 are specific (specificity over 10)"));
  BOOST_TEST(verdicts.at(2).starts_with(
      "Of the 3 layers that both methods decide, they judge 3 alike. Beyond training"));
  BOOST_TEST(made->content.figures.at(0).panels.at(1).y.log);
}

BOOST_AUTO_TEST_CASE(only_joined_items_count) {
  const auto narrow = svcca({0.3, 0.2, 0.1}, {label("width", 8.0)});
  const auto wide = svcca({0.1, 0.2, 0.3}, {label("width", 96.0)});
  const auto baseline = transfer({1, 2}, {label("width", 8.0)});
  Call plugin("analysis.agreement");
  plugin.task.known_costs = {{narrow.value.get(), {{1, 10}, {2, 1}}},
                             {wide.value.get(), {{3, 1000}}},
                             {baseline.value.get(), {{1, 10}, {4, 50}}}};
  const auto made = plugin.inputs("of", {{"", {narrow, wide}}, {"", {baseline}}}).run();
  BOOST_TEST(
      to_csv(made->table("summary")).contains("\nSVCCA,transfer,2,-1,1,11,60,10,11,60,,,\n"));
  BOOST_TEST(made->table("layers").rows.size() == 2);
  BOOST_TEST(made->table("layers").label_columns == 1);
}

BOOST_AUTO_TEST_CASE(depth_alone_gives_no_correlation_within_a_layer) {
  std::mt19937 random(1);
  std::normal_distribution<double> noise;
  const auto summary = [&](double shared) {
    Gathered<Value> first;
    Gathered<Value> second;
    for (std::int64_t i = 0; i < 12; ++i) {
      std::vector<double> a;
      std::vector<double> b;
      for (const double depth : {100, 200, 300}) {
        const double common = shared * noise(random);
        a.push_back(depth + common + noise(random));
        b.push_back(depth + common + noise(random));
      }
      first.items.push_back(svcca(a, {label("case", i)}));
      second.items.push_back(transfer(b, {label("case", i)}));
    }
    return Call("analysis.agreement").inputs("of", {first, second}).run()->table("summary");
  };
  int claims = 0;
  for (int trial = 0; trial < 200; ++trial) {
    const Table unrelated = summary(0);
    BOOST_TEST(number(unrelated, 0, "spearman") > 0.7);
    claims += number(unrelated, 0, "spearman_within_low") > 0 ||
              number(unrelated, 0, "spearman_within_high") < 0;
  }
  BOOST_TEST(claims <= 16); // Two standard deviations over 5% of 200.
  BOOST_TEST(number(summary(4), 0, "spearman_within_low") > 0.5);
}

BOOST_AUTO_TEST_CASE(an_undefined_correlation_is_empty) {
  const auto made = Call("analysis.agreement")
                        .inputs("of", {{"", {svcca({0.1, 0.1})}}, {"", {transfer({1, 2})}}})
                        .run();
  BOOST_TEST(is_empty(made->table("summary"), 0, "spearman"));
  BOOST_TEST(number(made->table("summary"), 0, "spearman_depth") == 1);
}

BOOST_AUTO_TEST_CASE(the_outline_needs_two_stages_with_something_in_common) {
  const Gathered<Value> first{"", {svcca({1}, {label("width", 8.0)})}};
  const Gathered<Value> second{"", {transfer({1}, {label("width", 9.0)})}};
  BOOST_CHECK_EXCEPTION(Call("analysis.agreement").inputs("of", {first}).outline(), ParameterError,
                        is_error_at("of", "two stages, not 1"));
  BOOST_CHECK_EXCEPTION(Call("analysis.agreement").inputs("of", {first, second}).outline(),
                        ParameterError, is_error_at("of", "no layer in common"));
}

BOOST_AUTO_TEST_SUITE_END()
