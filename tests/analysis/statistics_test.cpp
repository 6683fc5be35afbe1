#include "made_up.hpp"

#include <strata/findings/transfer.hpp>

#include <boost/test/unit_test.hpp>

#include <random>

using namespace strata;
using namespace strata::test;

namespace {

std::vector<double> draw(std::size_t count, auto distribution, std::mt19937& random) {
  std::vector<double> values(count);
  std::ranges::generate(values, [&] { return distribution(random); });
  return values;
}

LayerOrder order_of(const std::vector<double>& means, std::mt19937& random) {
  std::vector<Cell> layers;
  std::vector<Jackknifed> quantities;
  for (const double mean : means) {
    layers.emplace_back(std::ssize(layers) + 1);
    quantities.push_back(Jackknifed::mean_of(draw(6, std::normal_distribution(mean, 1.0), random)));
  }
  return {layers, quantities};
}

/// Of log-normal losses whose means are 5 to 1.
Interval transfer_interval(std::size_t seeds, std::mt19937& random) {
  LayerScores scores;
  outline_transfer(transfer_limits, scores);
  scores.layers = {std::int64_t{1}};
  const double log_ratio = std::log(5) - (1 - 0.25) / 2;
  score_transfer(
      {{.selffer_losses = {draw(seeds, std::lognormal_distribution(0.0, 0.5), random)},
        .transfer_losses = {draw(seeds, std::lognormal_distribution(log_ratio, 1.0), random)}}},
      true, scores);
  return scores.score(scores.layers[0]).interval.value();
}

} // namespace

BOOST_AUTO_TEST_SUITE(statistics)

BOOST_AUTO_TEST_CASE(holms_correction_steps_down, *boost::unit_test::tolerance(1e-12)) {
  BOOST_TEST(corrected({0.01, 0.04, 0.03, 0.005}) == (std::vector{0.03, 0.06, 0.06, 0.02}),
             boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(equal_layers_are_ordered_in_at_most_one_study_of_twenty) {
  std::mt19937 random(1);
  int claims = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    claims += !order_of({0, 0, 0, 0}, random).tiers().empty();
  }
  BOOST_TEST(claims <= 64); // Two standard deviations over 5%.
  const auto tiers = order_of({0, 40, 20}, random).tiers();
  BOOST_TEST((tiers == std::vector<std::vector<std::size_t>>{{1}, {2}, {0}}));
}

BOOST_AUTO_TEST_CASE(the_transfer_interval_covers_the_ratio_and_narrows_with_seeds) {
  std::mt19937 random(1);
  double last_width = HUGE_VAL;
  for (const std::size_t seeds : {4, 8, 32}) {
    int covered = 0;
    double width = 0;
    for (int trial = 0; trial < 1000; ++trial) {
      const auto [low, high] = transfer_interval(seeds, random);
      covered += low < 5 && 5 < high;
      width += std::log(high / low);
    }
    BOOST_TEST((covered >= 930 && covered <= 985), seeds << " seeds cover " << covered);
    BOOST_TEST(width < 0.7 * last_width);
    last_width = width;
  }
}

BOOST_AUTO_TEST_SUITE_END()
