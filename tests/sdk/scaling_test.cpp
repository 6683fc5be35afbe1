#include <strata/network.hpp>
#include <strata/networks/evaluator.hpp>
#include <strata/networks/ops.hpp>
#include <strata/pde.hpp>

#include <boost/test/unit_test.hpp>

using namespace strata;

namespace {

using Family = std::function<void(Equations&, double)>;

/// Returns the loss of each term of `family` at `parameter`, for one fixed network. Every scale and
/// weight affects it.
std::vector<double> compute_losses(const Family& family, double parameter) {
  Equations pde;
  family(pde, parameter);
  Problem problem;
  pose(pde, problem);
  Blueprint blueprint;
  blueprint.output(
      blueprint.layer(blueprint.dense(Blueprint::input(), 8, activation_named("tanh"))));
  const auto network = std::make_shared<Architecture>(blueprint, problem.input,
                                                      problem.outputs.size(), problem.adapters);
  const std::vector<double> weights = network->initial_weights(Random(1));
  std::vector<double> losses;
  for (const auto& term : problem.terms) {
    Batch batch;
    term->draw(Random(2), 0, 64, batch);
    losses.push_back(Evaluator<double>(network).loss(*term, batch, weights));
  }
  return losses;
}

void helmholtz(Equations& pde, double k) {
  const auto [x, y] = pde.box({"x", -1, 1}, {"y", -1, 1});
  const auto u = pde.unknown("u");
  pde.require(d(u, x, x) + d(u, y, y) + k * k * u == 0);
  pde.on("edge").require(u == sin(x + y));
}

void advection(Equations& pde, double speed) {
  const auto [x, t] = pde.box({"x", 0, 2 * pi}, {"t", 0, 1});
  const auto u = pde.unknown("u");
  pde.periodic(x);
  pde.require(d(u, t) + speed * d(u, x) == 0);
  pde.on("t.min").require(u == sin(x));
}

/// At a start of 1 the first equation's forcing cancels.
void lorenz(Equations& pde, double start) {
  const auto t = pde.interval({"t", 0, 2});
  const auto x = pde.unknown("x");
  const auto y = pde.unknown("y");
  const auto z = pde.unknown("z");
  pde.require(d(x, t) == 10 * (y - x)).require(d(y, t) == x * (28 - z) - y);
  pde.require(d(z, t) == x * y - 8 * z / 3);
  pde.on("t.min").require(x == start).require(y == 1).require(z == 1);
}

/// One rod, with its lengths, times and temperatures in other units.
void rod(Equations& pde, double unit) {
  const auto [x, t] = pde.box({"x", 0, unit}, {"t", 0, 3 / unit});
  const auto u = pde.unknown("u");
  pde.require(d(u, t) == std::pow(unit, 3) * d(u, x, x) + unit * unit * x / unit);
  pde.on("t.min").require(u == unit * (300 + cos(pi * x / unit)));
  pde.on_all({"x.min", "x.max"}).require(d(u, x) == 0.5);
}

} // namespace

BOOST_AUTO_TEST_SUITE(scaling)

BOOST_AUTO_TEST_CASE(no_scale_or_weight_jumps) {
  constexpr double step = 1.01;
  for (const Family& family : {Family(helmholtz), Family(advection), Family(lorenz)}) {
    std::vector<double> before = compute_losses(family, std::pow(step, -241));
    for (int power = -240; power < 400; ++power) {
      const std::vector<double> after = compute_losses(family, std::pow(step, power));
      for (std::size_t term = 0; term < after.size(); ++term) {
        BOOST_TEST_REQUIRE(std::abs(std::log(after[term] / before[term])) < 0.3,
                           "at " << std::pow(step, power));
      }
      before = after;
    }
  }
}

BOOST_AUTO_TEST_CASE(units_change_nothing, *boost::unit_test::tolerance(1e-6)) {
  for (const double unit : {1e-3, 0.4, 2.0, 700.0}) {
    BOOST_TEST(compute_losses(rod, unit) == compute_losses(rod, 1),
               boost::test_tools::per_element());
  }
}

BOOST_AUTO_TEST_CASE(an_oscillator_has_its_amplitude_however_long_it_runs,
                     *boost::unit_test::tolerance(1e-9)) {
  for (const double end : {5.0, 500.0}) {
    Equations pde;
    const auto t = pde.interval({"t", 0, end});
    const auto x = pde.unknown("x");
    const auto v = pde.unknown("v");
    pde.require(d(x, t) == v).require(d(v, t) == -9 * x);
    pde.on("t.min").require(x == 2).require(v == 0);
    Problem problem;
    pose(pde, problem);
    BOOST_TEST(problem.equations->unknowns[0].scale->spread == 2);
    BOOST_TEST(problem.equations->unknowns[1].scale->spread == 6);
  }
}

BOOST_AUTO_TEST_SUITE_END()
