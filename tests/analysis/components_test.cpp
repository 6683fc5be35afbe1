#include "made_up.hpp"

#include <strata/pde/domain.hpp>
#include <strata/similarity/algebra.hpp>

#include <boost/test/unit_test.hpp>

using namespace strata;
using namespace strata::test;
using boost::test_tools::tolerance;

namespace {

struct Waves {
  std::shared_ptr<Points> grid =
      std::make_shared<Points>(Domain({{"x", 0, 1}, {"y", 0, 1}}).make_grid(101, 2));
  arma::mat at = arma::mat(grid->batch.inputs.data(), grid->batch.points, 2);

  arma::vec wave(double cycles) const {
    return arma::sin(2 * arma::datum::pi * cycles * at.col(0));
  }

  std::shared_ptr<Activations> network(const arma::mat& neurons) const {
    auto made = std::make_shared<Activations>();
    made->points = grid;
    made->layers = {to_layer("h", neurons)};
    return made;
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(components, Waves)

BOOST_AUTO_TEST_CASE(shared_functions_come_first_with_their_frequency_and_linearity) {
  const auto a = network(arma::join_rows(at.col(1) + wave(3), wave(3), wave(5)));
  const auto b = network(arma::join_rows(at.col(1), 0.8 * wave(3) + 0.6 * wave(7)));
  const Table table =
      Call("analysis.components").input("of", a).input("against", b).run()->table("components");
  BOOST_TEST(number(table, 0, "score") == 1, tolerance(1e-4));
  BOOST_TEST(number(table, 0, "linearity") == 1, tolerance(1e-4));
  BOOST_TEST(number(table, 1, "score") == 0.8, tolerance(1e-4));
  // Halfway between the variates lies 1.8 of the first wave and 0.6 of the second.
  BOOST_TEST(number(table, 1, "frequency") == std::sqrt(0.9 * 9 + 0.1 * 49), tolerance(0.01));
}

BOOST_AUTO_TEST_CASE(the_overlap_is_the_share_of_the_span_that_is_shared) {
  const auto own = network(arma::join_rows(wave(1), wave(2)));
  const auto made =
      Call("analysis.components")
          .input("of", own)
          .gather("others",
                  {{{label("n", "own")}, own},
                   {{label("n", "mixed")}, network(arma::join_rows(wave(1) + wave(2), wave(2)))},
                   {{label("n", "half")}, network(arma::join_rows(wave(1), wave(4)))}})
          .run();
  BOOST_TEST(made->table("spans").rows.size() == 2U);
  BOOST_TEST(number(made->table("spans"), 0, "overlap") == 1, tolerance(1e-6));
  BOOST_TEST(number(made->table("spans"), 1, "overlap") == 0.5, tolerance(1e-6));
}

BOOST_AUTO_TEST_SUITE_END()
