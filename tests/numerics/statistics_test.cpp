#include "matrices.hpp"

#include <strata/numerics/statistics.hpp>

#include <boost/test/unit_test.hpp>

using namespace strata;

BOOST_AUTO_TEST_SUITE(descriptive_statistics)

BOOST_AUTO_TEST_CASE(moments_match_armadillo) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const arma::vec values = 2 + make_normal_matrix(1 + seed * seed, 1, Random(seed));
    const double mean = arma::mean(values);
    BOOST_TEST(std::abs(compute_mean(values) - mean) < 1e-13);
    BOOST_TEST(std::abs(compute_mean_square(values) - (arma::var(values, 1) + mean * mean)) <
               1e-13);
    BOOST_TEST(std::abs(compute_rms(values) - arma::norm(values) / std::sqrt(values.size())) <
               1e-13);
  }
}

BOOST_AUTO_TEST_CASE(moments_of_no_values_are_nan) {
  BOOST_TEST(std::isnan(compute_mean({})));
  BOOST_TEST(std::isnan(compute_mean_square({})));
  BOOST_TEST(std::isnan(compute_rms({})));
}

BOOST_AUTO_TEST_CASE(average_ranks_match_pairwise_counting) {
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    std::vector<double> values(seed);
    const std::size_t level_count = 1 + seed * seed % 23;
    for (std::size_t index = 0; index < values.size(); ++index) {
      values[index] = static_cast<double>(Random(seed).bits(index) % level_count) - 4;
    }
    std::vector<double> expected;
    for (const double value : values) {
      const auto smaller_count =
          std::ranges::count_if(values, [&](double other) { return other < value; });
      const auto equal_count = std::ranges::count(values, value);
      expected.push_back(static_cast<double>(2 * smaller_count + equal_count + 1) / 2);
    }
    BOOST_TEST(compute_average_ranks(values) == expected, boost::test_tools::per_element());
  }
}

BOOST_AUTO_TEST_SUITE_END()
