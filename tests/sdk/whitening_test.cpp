#include <strata/measure.hpp>

#include <boost/test/unit_test.hpp>

using namespace strata;
using boost::test_tools::tolerance;

namespace {

arma::mat noise(std::size_t rows, std::size_t columns, std::uint64_t seed) {
  arma::mat values(rows, columns);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = Random(seed).normal(i);
  }
  return values;
}

/// Orthonormal columns with mean 0.
arma::mat directions(std::size_t points, std::size_t count, std::uint64_t seed) {
  arma::mat values = noise(points, count, seed);
  values.each_row() -= arma::mean(values);
  return arma::orth(values);
}

Similarity cca(const arma::mat& a, const arma::mat& b) {
  return canonical_similarity(whiten_span(to_layer("a", a)), whiten_span(to_layer("b", b)));
}

/// Two layers whose canonical correlations are 0.9, 0.5 and 0.1. The second has a fourth neuron.
struct KnownAngles {
  arma::mat q = directions(700, 7, 1);
  arma::vec cosines{0.9, 0.5, 0.1};
  arma::mat a = q.cols(0, 2);
  arma::mat b = arma::join_rows(a * arma::diagmat(cosines) +
                                    q.cols(3, 5) * arma::diagmat(arma::sqrt(1 - cosines % cosines)),
                                q.col(6));
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(whitening, KnownAngles)

BOOST_AUTO_TEST_CASE(cca_finds_the_angles_however_the_neurons_are_mixed) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    const Similarity found = cca(a * noise(3, 3, seed) + 5, b * noise(4, 4, seed + 50));
    BOOST_TEST(*found.sum == 1.5, tolerance(1e-10));
    BOOST_TEST(found.value == 0.5, tolerance(1e-10));
  }
  BOOST_TEST(cca(b, a).value == 0.5, tolerance(1e-10));
}

BOOST_AUTO_TEST_CASE(cca_ignores_dead_repeated_and_rescaled_neurons) {
  const arma::mat awkward =
      arma::join_rows(arma::mat(a * arma::diagmat(arma::vec{1e-20, 1, 1e20})), a.col(1) * 3 + 1e3,
                      arma::zeros(700, 1), arma::mat(700, 1, arma::fill::value(0.1)));
  BOOST_TEST(cca(awkward, b).value == 0.5, tolerance(1e-8));
  const arma::mat nearly_dependent = a * arma::mat{{1, 1, 1}, {0, 1e-4, 0}, {0, 0, 1e-8}};
  BOOST_TEST(cca(nearly_dependent, b).value == 0.5, tolerance(1e-6));
}

BOOST_AUTO_TEST_CASE(keep_takes_the_fewest_directions_that_hold_the_share) {
  const arma::mat layer = a * arma::diagmat(arma::sqrt(arma::vec{0.9, 0.095, 0.005}));
  const auto whole = whiten_leading(to_layer("", b), 0.999);
  BOOST_TEST(canonical_similarity(whiten_leading(to_layer("", layer), 0.8), whole).value == 0.9,
             tolerance(1e-6));
  BOOST_TEST(canonical_similarity(whiten_leading(to_layer("", layer), 0.99), whole).value == 0.7,
             tolerance(1e-6));
}

BOOST_AUTO_TEST_CASE(ridge_agrees_with_its_definition_at_any_width) {
  const auto softened = [](arma::mat layer) {
    layer.each_row() -= arma::mean(layer);
    arma::mat covariance = layer.t() * layer;
    covariance.diag() += 1e-4 * covariance.diag().max();
    return arma::mat(layer * arma::inv(arma::chol(covariance)));
  };
  for (const std::size_t width : {5, 20, 67}) {
    const arma::mat inputs = noise(2500, 2, width);
    const arma::mat first = arma::tanh(inputs * noise(2, width, 1));
    const arma::mat second = arma::tanh(inputs * noise(2, width + 9, 2)) + 1e4;
    const auto prepared = whiten_softly(to_layer("", first), 1e-4);
    BOOST_TEST(*canonical_similarity(prepared, whiten_softly(to_layer("", second), 1e-4)).sum ==
                   arma::accu(arma::svd(softened(first).t() * softened(second))),
               tolerance(1e-6));
    BOOST_TEST(*canonical_similarity(prepared, prepared).sum ==
                   arma::accu(arma::square(softened(first))),
               tolerance(1e-8));
  }
}

BOOST_AUTO_TEST_CASE(a_constant_layer_and_too_few_points_are_refused) {
  const arma::mat constant(700, 2, arma::fill::value(0.1));
  BOOST_CHECK_THROW(cca(constant, b), Error);
  BOOST_CHECK_THROW(whiten_softly(to_layer("", constant), 1e-6), Error);
  BOOST_CHECK_THROW(cca(noise(20, 10, 1), noise(20, 10, 2)), Error);
  BOOST_TEST(cca(noise(21, 10, 1), noise(21, 10, 2)).value < 1);
}

BOOST_AUTO_TEST_SUITE_END()
