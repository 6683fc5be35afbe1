#include "kernel_fixture.hpp"
#include "sdk/expression/program.hpp"
#include "sdk/pde/residual_term.hpp"
#include "sdk/pde/verification_data.hpp"
#include "support/errors.hpp"

#include <atomic>
#include <numeric>
#include <set>
#include <thread>

using namespace strata;
using namespace strata::test;

namespace {

struct SquareFixture : Equations {
  std::vector<Expr> axes = box(std::vector<Coordinate>{{"x", -1, 1}, {"y", -1, 1}});
  Expr x = axes[0], y = axes[1], u = unknown("u");

  std::shared_ptr<const Term> make_term(const Condition& condition) const {
    return make_residual_term(Region(domain, condition), condition.residuals);
  }
  std::size_t count_channels(const Expr& residual) const {
    return make_term(Condition().require(residual == 0))->channels.size();
  }
  Batch sample_points(const Condition& condition, std::size_t points,
                      std::uint64_t step = 0) const {
    Batch batch;
    Region(domain, condition).sample_points(Random(1), step, points, batch);
    return batch;
  }
  double compute_mean(const Expr& formula, const Condition& condition) const {
    const auto values = evaluate(formula, sample_points(condition, 8192));
    return std::accumulate(values.begin(), values.end(), 0.0) / 8192;
  }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(pde, SquareFixture)

BOOST_AUTO_TEST_CASE(every_function_has_its_value_and_its_slope) {
  const Expr a = 0.5 + 0.3 * x * y;
  using Plain = double (*)(double);
  const std::vector<std::pair<Expr, Plain>> functions{
      {exp(a), std::exp},
      {log(a), std::log},
      {sqrt(a), std::sqrt},
      {sin(a), std::sin},
      {cos(a), std::cos},
      {tan(a), std::tan},
      {asin(a), std::asin},
      {acos(a), std::acos},
      {atan(a), std::atan},
      {sinh(a), std::sinh},
      {cosh(a), std::cosh},
      {tanh(a), std::tanh},
      {erf(a), std::erf},
      {abs(a - 0.6), [](double v) { return std::abs(v - 0.6); }},
      {pow(a, -3), [](double v) { return std::pow(v, -3); }},
      {pow(a, a), [](double v) { return std::pow(v, v); }},
      {atan2(a, 1 - 3 * a), [](double v) { return std::atan2(v, 1 - 3 * v); }},
      {max(a, 0.6) / min(a, 0.4), [](double v) { return std::max(v, 0.6) / std::min(v, 0.4); }},
      {where(a > 0.5, log(a - 0.5), -a),
       [](double v) { return v > 0.5 ? std::log(v - 0.5) : -v; }}};
  const Batch batch{70, uniform_values(140, 4)};
  on_every_target([&] {
    for (const auto& [formula, plain] : functions) {
      std::vector<double> values;
      std::vector<double> derivatives;
      for (std::size_t p = 0; p < batch.points; ++p) {
        const double at = 0.5 + 0.3 * batch.inputs[p] * batch.inputs[70 + p];
        values.push_back(plain(at));
        derivatives.push_back((plain(at + 1e-8) - plain(at - 1e-8)) / 2e-8 * 0.3 *
                              batch.inputs[70 + p]);
      }
      BOOST_TEST(mismatch(evaluate(formula, batch), values) < 1e-12);
      BOOST_TEST(mismatch(evaluate(d(formula, x), batch), derivatives) < 1e-6);
    }
  });
}

BOOST_AUTO_TEST_CASE(a_formula_carries_only_the_channels_that_it_needs) {
  BOOST_TEST(count_channels(u - sin(x)) == 1U);
  BOOST_TEST(count_channels(d(u, x, x) + d(u, y, y) + u) == 4U);
  BOOST_TEST(count_channels(u * d(u, x) - 0.1 * d(u, x, x) - d(u, y, y) * 3) == 4U);
  BOOST_TEST(count_channels(d(exp(x) * d(u, x), x) + d(exp(x) * d(u, y), y)) == 4U);
  BOOST_TEST(count_channels(d(u, x, x) + x * d(u, y, y)) == 5U);
  BOOST_TEST(count_channels(d(u, x, x) * d(u, y, y) - pow(d(u, x, y), 2)) == 6U);
}

BOOST_AUTO_TEST_CASE(a_loss_is_the_mean_squared_residual_of_the_plain_derivatives) {
  const ProbeTerm plain({{{{2, 0}, 1}}, {{{0, 2}, 1}}});
  const auto folded =
      make_term(Condition().require(3 * d(u, y, y) - 2 * d(u, x, x) == u * y).weight(7));
  Trial trial(mlp({5, 5}, Activation::tanh), 2, 70);
  trial.loss(plain);
  const auto& xx = plain.seen[plain.channels.index({{{2, 0}, 1}})];
  const auto& yy = plain.seen[plain.channels.index({{{0, 2}, 1}})];
  double expected = 0;
  for (std::size_t p = 0; p < 70; ++p) {
    expected +=
        std::pow(3 * yy[p] - 2 * xx[p] - plain.seen[0][p] * trial.batch.inputs[70 + p], 2) / 10;
  }
  BOOST_TEST(trial.loss(*folded) == expected, boost::test_tools::tolerance(1e-12));
}

BOOST_AUTO_TEST_CASE(gradients_and_jacobians_agree_with_finite_differences) {
  require(u * d(u, x) - d(u, x, x) - d(u, y, y) == given([](double a, double b) { return a * b; }));
  require(sin(d(u, x, x, y)) == exp(x));
  on("edge").require(normal_derivative(u) + 2 * u * u == y);
  on_every_target([&] {
    for (const Condition& condition : conditions) {
      const auto loss_term = make_term(condition);
      Trial trial(mlp({4, 3}, Activation::tanh), 2, 1);
      trial.batch = sample_points(condition, 50);
      check(trial.gradient_mismatch(*loss_term));

      const std::size_t residual_index = loss_term->residuals - 1;
      std::vector<double> residuals(40);
      std::vector<double> jacobian(trial.weights.size() * 48, NAN);
      trial.evaluator.residuals(*loss_term, trial.batch, {10, 40}, residual_index, trial.weights,
                                residuals, {jacobian.data(), trial.weights.size(), 1, 48, 48});
      for (const std::size_t point : {0, 39}) {
        const auto expected = finite_differences(trial.weights, [&] {
          trial.evaluator.residuals(*loss_term, trial.batch, {10, 40}, residual_index,
                                    trial.weights, residuals);
          return residuals[point];
        });
        std::vector<double> row;
        for (std::size_t weight = 0; weight < expected.size(); ++weight) {
          row.push_back(jacobian[weight * 48 + point]);
          BOOST_TEST(jacobian[weight * 48 + 47] == 0);
        }
        BOOST_TEST(mismatch(row, expected) < 1e-6);
      }
    }
  });
}

BOOST_AUTO_TEST_CASE(each_step_has_one_new_point_in_every_cell_of_a_16_by_16_grid) {
  std::set<double> all;
  for (const std::uint64_t step : {0, 1, 257, 70000}) {
    const Batch batch = sample_points(conditions[0], 256, step);
    std::set<std::pair<int, int>> cells;
    for (std::size_t p = 0; p < 256; ++p) {
      cells.emplace(8 * (batch.inputs[p] + 1), 8 * (batch.inputs[256 + p] + 1));
      all.insert(batch.inputs[p]);
    }
    BOOST_TEST(cells.size() == 256U);
  }
  BOOST_TEST(all.size() == 1024U);
}

// By the divergence theorem, x·n over the boundary adds up to twice the area.
BOOST_AUTO_TEST_CASE(points_and_normals_of_shapes_obey_the_divergence_theorem) {
  domain.keep(polygon({{-1, -1}, {-1, 1}, {0, 1}, {0, 0}, {1, 0}, {1, -1}}));
  domain.remove(ball({-0.5, -0.5}, 0.25), "hole");
  const Expr flux = x * make_normal_leaf(0) + y * make_normal_leaf(1);
  const auto tolerance = boost::test_tools::tolerance(2e-3);
  BOOST_TEST(compute_mean(make_normal_leaf(0), on("wall")) == 0.5, tolerance);
  BOOST_TEST(compute_mean(flux, on("hole")) * 2 * pi * 0.25 == -2 * pi * 0.0625, tolerance);
  BOOST_TEST(compute_mean(flux, on("edge")) * 8 == 2 * 3.0, tolerance);
  BOOST_TEST(compute_mean(x > 0, conditions[0]) == 1 / (3 - pi * 0.0625), tolerance);
}

BOOST_AUTO_TEST_CASE(an_unknown_boundary_is_an_error_with_a_suggestion) {
  expect_error([&] { on("egde"); }, {.code = ErrorCode::unknown_name,
                                     .fields = {{"name", "egde"}, {"suggestion", "edge"}}});
}

BOOST_AUTO_TEST_CASE(an_empty_region_is_an_error) {
  const ExpectedError out_of_range{.code = ErrorCode::out_of_range};
  expect_error([&] { sample_points(on("x.min").where(x > 0), 1); }, out_of_range);
  domain.remove(ball({0, 0}, 2), "hole");
  expect_error([&] { sample_points(conditions[0], 1); }, out_of_range);
  expect_error([&] { interval({"t", 1, 1}); }, out_of_range);
}

BOOST_AUTO_TEST_CASE(a_known_solution_suppresses_the_well_posedness_diagnostic) {
  require(d(u, x, x) + d(u, y, y) == 2); // It has no boundary condition.
  Problem without_solution;
  pose(*this, without_solution);
  BOOST_TEST(!without_solution.verification_data->has_known_unknown());
  BOOST_TEST(without_solution.find_diagnostic().value().is_proven);

  exact(u, x * x);
  Problem with_solution;
  pose(*this, with_solution);
  BOOST_TEST(with_solution.verification_data->is_fully_known());
  BOOST_TEST(with_solution.verification_data->get_well_posedness_diagnostic().has_value());
  BOOST_TEST(!with_solution.find_diagnostic().has_value());
}

BOOST_AUTO_TEST_CASE(concurrent_callers_share_one_verifier) {
  require(d(u, x) == 1);
  Problem problem;
  pose(*this, problem);
  std::atomic<int> creation_count = 0;
  std::array<std::shared_ptr<const void>, 4> verifiers;
  {
    std::vector<std::jthread> threads;
    threads.reserve(verifiers.size());
    for (auto& verifier : verifiers) {
      threads.emplace_back([&] {
        verifier = problem.verification_data->get_verifier(
            [&] { return std::make_shared<int>(++creation_count); });
      });
    }
  }
  BOOST_TEST(creation_count.load() == 1);
  BOOST_TEST(verifiers.front() != nullptr);
  BOOST_TEST(std::ranges::count(verifiers, verifiers.front()) == 4);
}

BOOST_AUTO_TEST_SUITE_END()
