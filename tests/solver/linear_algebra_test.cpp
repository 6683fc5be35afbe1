#include "sdk/solvers/random_feature/collocation_points.hpp"

#include <strata/numerics/ridge_qr.hpp>

#include <boost/test/unit_test.hpp>

using namespace strata;
using namespace strata::random_feature;

BOOST_AUTO_TEST_SUITE(sine_basis)

BOOST_AUTO_TEST_CASE(the_features_match_the_formula_in_the_manual) {
  const std::vector<double> frequencies{0, 0.4, -0.4, 0.8};
  const arma::rowvec point{Random(1).normal(0), Random(1).normal(1)};
  const SineFeatures::Values values = SineFeatures(2, frequencies).evaluate(point);
  std::size_t feature = 0;
  for (std::size_t i = 0; i < 4; ++i) {
    for (std::size_t j = 0; i + j < 4; ++j, ++feature) {
      const double phase = frequencies[i] * point[0] + frequencies[j] * point[1] + pi / 4;
      BOOST_TEST(std::abs(values.sines[feature] - std::sin(phase)) < 1e-15);
      BOOST_TEST(std::abs(values.cosines[feature] - std::cos(phase)) < 1e-15);
    }
  }
  BOOST_TEST(feature == values.sines.size());
}

BOOST_AUTO_TEST_CASE(the_features_fit_a_cubic_to_near_their_error_floor) {
  const auto evaluate_cubic = [](const arma::mat& points) -> arma::vec {
    return arma::pow(arma::mean(points, 1) + 0.2, 3);
  };
  for (std::size_t dimension_count = 1; dimension_count <= 3; ++dimension_count) {
    const SineFeatures features(dimension_count, SineFeatures::choose_frequencies(10, 1e-11));
    const Stencils stencils(features, Random(1));
    const arma::mat weights =
        solve_ridge(stencils.interior_values->sines, evaluate_cubic(stencils.interior), 1e-14);
    const arma::mat& test_points = stencils.dense_interior;
    const arma::vec errors =
        features.evaluate(test_points).sines * weights - evaluate_cubic(test_points);
    BOOST_TEST(arma::abs(errors).max() < 1e-8);
  }
}

BOOST_AUTO_TEST_SUITE_END()
