#include "made_up.hpp"

#include <boost/test/unit_test.hpp>

#include <cmath>
#include <random>

using namespace strata;
using namespace strata::test;

namespace {

struct Net {
  double x;
  std::int64_t seed;
};
using Similarity = std::function<double(Net, Net)>;

std::vector<Net> grid(const std::vector<double>& xs, std::int64_t seeds) {
  std::vector<Net> nets;
  for (const double x : xs) {
    for (std::int64_t seed = 1; seed <= seeds; ++seed) {
      nets.push_back({x, seed});
    }
  }
  return nets;
}

/// One layer, whose similarity with itself is 10.
std::shared_ptr<Pairs> pairs(const std::vector<Net>& nets, const Similarity& rho) {
  auto made = std::make_shared<Pairs>();
  made->method = "SVCCA";
  made->against_itself = true;
  made->layers_a = {"h"};
  Table table("pairs", {"layer_a", "layer_b", "value", "sum"}, {"x_a", "seed_a", "x_b", "seed_b"});
  for (const Net& a : nets) {
    made->side_a.push_back({label("x", a.x), label("seed", a.seed)});
    for (const Net& b : nets) {
      const double sum = &a == &b ? 10 : rho(a, b);
      table.add({a.x, a.seed, b.x, b.seed, "h", "h", sum / 10, sum});
      table.add({a.x, a.seed, b.x, b.seed, "h", "other", 0.0, 0.0});
    }
  }
  made->side_b = made->side_a;
  made->content.tables = {table};
  return made;
}

double falling(Net a, Net b) {
  return 8 - 2 * std::abs(a.x - b.x);
}

Call generality(Input<Value> of, const std::vector<std::string>& task = {"x"}) {
  Call plugin("analysis.generality");
  plugin.set("task", task).input("of", std::move(of));
  return plugin;
}

/// Each network adds its own noise to its similarities, and so does each pair.
Similarity noisy(const Similarity& rho, double size, std::mt19937& random) {
  auto drawn = std::make_shared<std::map<std::array<double, 4>, double>>();
  return [=, &random](Net a, Net b) {
    const auto effect = [&](Net first, Net second) {
      const std::array key{first.x, static_cast<double>(first.seed), second.x,
                           static_cast<double>(second.seed)};
      const std::array mirrored{key[2], key[3], key[0], key[1]};
      return drawn
          ->try_emplace(std::min(key, mirrored), std::normal_distribution(0.0, size)(random))
          .first->second;
    };
    return rho(a, b) + effect(a, a) + effect(b, b) + effect(a, b);
  };
}

} // namespace

BOOST_AUTO_TEST_SUITE(generality_of_layers)

BOOST_AUTO_TEST_CASE(summaries_follow_their_definitions, *boost::unit_test::tolerance(1e-12)) {
  const auto made = generality(pairs(grid({0, 0.2, 0.4, 0.6}, 3), falling)).run();
  const Table& layers = made->table("layers");
  BOOST_TEST(number(layers, 0, "dimensionality") == 10.0);
  BOOST_TEST(number(layers, 0, "reproducibility") == 0.8);
  BOOST_TEST(number(layers, 0, "specificity") == (0.4 + 0.8 + 1.2) / 3 / 8);
  // 0.6 - 0.4 and 0.2 - 0 are one distance.
  BOOST_TEST(made->table("distances").rows.size() == 4);
  BOOST_TEST(to_text(cell(made->table("distances"), 1, "delta_x")) == "0.2");
  BOOST_TEST(number(layers, 0, "drop") == (0.4 + 0.8 + 1.2) / 3 / 8);
  BOOST_TEST(is_empty(layers, 0, "verdict"));
}

BOOST_AUTO_TEST_CASE(the_jackknife_of_a_mean_is_students_interval,
                     *boost::unit_test::tolerance(1e-5)) {
  // Each seed adds its own effect, so ρ_0 is the mean of 7.1, 7.2, 7.3 and 7.4.
  const auto rho = [](Net a, Net b) { return 7 + 0.05 * static_cast<double>(a.seed + b.seed); };
  const Table layers = generality(pairs(grid({0, 1}, 4), rho)).run()->table("layers");
  const double reach = 3.182446 * std::sqrt(0.05 / 3 / 4);
  BOOST_TEST(number(layers, 0, "reproducibility_low") == (7.25 - reach) / 10);
  BOOST_TEST(number(layers, 0, "reproducibility_high") == (7.25 + reach) / 10);
  BOOST_TEST(number(layers, 0, "specificity_low") >= 0.0);
}

BOOST_AUTO_TEST_CASE(intervals_cover_the_truth_about_as_often_as_they_say) {
  std::mt19937 random(1);
  std::normal_distribution<double> noise(0, 0.1);
  int covered = 0;
  for (int trial = 0; trial < 300; ++trial) {
    std::map<std::pair<double, std::int64_t>, double> effect;
    for (const Net net : grid({0, 1}, 5)) {
      effect[{net.x, net.seed}] = noise(random);
    }
    const auto rho = [&](Net a, Net b) {
      return falling(a, b) + effect[{a.x, a.seed}] + effect[{b.x, b.seed}];
    };
    const Table layers = generality(pairs(grid({0, 1}, 5), rho)).run()->table("layers");
    covered +=
        number(layers, 0, "specificity_low") < 0.25 && number(layers, 0, "specificity_high") > 0.25;
  }
  // Three standard deviations either side of 95% of 300.
  BOOST_TEST(covered >= 274);
  BOOST_TEST(covered <= 296);
}

BOOST_AUTO_TEST_CASE(where_the_task_changes_nothing_p_is_uniform_and_the_drop_unbiased) {
  std::mt19937 random(1);
  // Networks of one seed share their start, which must not pass for anything.
  const auto by_seed = [](Net a, Net b) { return a.seed == b.seed ? 9.0 : 8.0; };
  int claims = 0;
  std::vector<double> drops;
  for (int trial = 0; trial < 200; ++trial) {
    const Table layers =
        generality(pairs(grid({0, 1, 2}, 5), noisy(by_seed, 0.1, random))).run()->table("layers");
    claims += number(layers, 0, "p") <= 0.05;
    drops.push_back(number(layers, 0, "drop"));
  }
  BOOST_TEST((claims >= 4 && claims <= 16), claims);
  const Jackknifed mean = Jackknifed::mean_of(drops);
  BOOST_TEST(std::abs(*mean.value) < 3 * mean.standard_error());
}

BOOST_AUTO_TEST_CASE(a_layer_is_judged_by_its_whole_interval) {
  std::mt19937 random(1);
  const auto of = pairs(grid({0, 1}, 8), noisy(falling, 0.1, random)); // The drop is 0.25.
  const auto judged = [&](double low, double high) {
    return generality(of).set("general_under", low).set("specific_over", high).run();
  };
  const auto verdict = [&](double low, double high) {
    return to_text(cell(judged(low, high)->table("layers"), 0, "verdict"));
  };
  BOOST_TEST(verdict(0.4, 0.5) == "general");
  BOOST_TEST(verdict(0.1, 0.4) == "between");
  BOOST_TEST(verdict(0.05, 0.1) == "specific");
  BOOST_TEST(verdict(0.25, 0.5) == "undecided");
  BOOST_TEST(judged(0.25, 0.5)->content.verdicts.at(0).contains("seeds would settle"));
  BOOST_TEST(generality(of).run()->content.verdicts.at(0).starts_with(
      "By SVCCA, layer h depends on the task."));
}

BOOST_AUTO_TEST_CASE(no_interval_is_invented) {
  const Table two = generality(pairs(grid({0, 1}, 2), falling)).run()->table("layers");
  BOOST_TEST(number(two, 0, "specificity") == 0.25);
  BOOST_TEST(is_empty(two, 0, "specificity_low"));
  BOOST_TEST(is_empty(two, 0, "reproducibility_high"));

  // Only the first seed has the second task.
  auto nets = grid({0}, 3);
  nets.push_back({1, 1});
  const Table ragged = generality(pairs(nets, falling)).run()->table("layers");
  BOOST_TEST(number(ragged, 0, "specificity") == 0.25);
  BOOST_TEST(is_empty(ragged, 0, "specificity_low"));
  BOOST_TEST(!is_empty(ragged, 0, "reproducibility_low"));
}

BOOST_AUTO_TEST_CASE(a_measure_without_a_sum_has_no_dimensionality) {
  const auto of = pairs(grid({0, 1}, 3), falling);
  of->content.tables[0].columns.back() = "unrelated";
  const Table layers = generality(of).run()->table("layers");
  BOOST_TEST(is_empty(layers, 0, "dimensionality"));
  BOOST_TEST(number(layers, 0, "specificity") == 0.25, boost::test_tools::tolerance(1e-12));
}

BOOST_AUTO_TEST_CASE(the_outline_refuses_what_cannot_be_summarised) {
  const auto good = pairs(grid({0, 1}, 2), falling);
  BOOST_CHECK_EXCEPTION(generality(pairs(grid({0, 1}, 1), falling)).outline(), ParameterError,
                        is_error_at("of", "Give 'seed' at least two"));
  BOOST_CHECK_EXCEPTION(generality(pairs(grid({0}, 3), falling)).outline(), ParameterError,
                        is_error_at("task", "only one task"));
  BOOST_CHECK_EXCEPTION(generality(good, {"sed"}).outline(), ParameterError,
                        is_error_at("task", "Did you mean 'seed'?"));
  BOOST_CHECK_EXCEPTION(generality(good, {"x", "seed"}).outline(), ParameterError,
                        is_error_at("task", "No axis is left"));
  for (Labels& labels : good->side_a) {
    labels.push_back(label("width", 8.0));
  }
  BOOST_CHECK_EXCEPTION(generality(good).outline(), ParameterError,
                        is_error_at("task", "seed, width"));
  good->against_itself = false;
  BOOST_CHECK_EXCEPTION(generality(good).outline(), ParameterError, is_error_at("of", "`against`"));
}

BOOST_AUTO_TEST_SUITE_END()
