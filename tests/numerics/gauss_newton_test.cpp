#include "matrices.hpp"

#include <strata/numerics/gauss_newton.hpp>
#include <strata/numerics/ridge_qr.hpp>

#include <boost/test/unit_test.hpp>

#include <functional>

using namespace strata;

namespace {

using Numbers = std::vector<double>;

/// Checks that `actual` and `expected` have the same size, and agree but for rounding.
void check_sequence(const Numbers& actual, const Numbers& expected) {
  BOOST_REQUIRE_EQUAL(actual.size(), expected.size());
  for (std::size_t index = 0; index < actual.size(); ++index) {
    BOOST_TEST_INFO("index " << index);
    BOOST_TEST(actual[index] == expected[index], boost::test_tools::tolerance(1e-12));
  }
}

/// Checks that `summary` has the termination `reason` and the `iteration_count`.
void check_termination(const GaussNewtonSummary& summary, TerminationReason reason,
                       int iteration_count) {
  BOOST_TEST(to_string(summary.termination_reason) == to_string(reason));
  BOOST_TEST(summary.iteration_count == iteration_count);
}

/// Has one residual. In iteration i it is `initial_residual` at the iterate, and `scripts[i][k]` at
/// step length 2⁻ᵏ. The last script repeats, and so does a script's last entry.
struct FakeLineSearchProblem : LineSearchProblem {
  arma::vec compute_step(int iteration, double ridge) override {
    ridges.push_back(ridge);
    script = scripts[std::min<std::size_t>(iteration, scripts.size() - 1)];
    return {initial_residual};
  }
  arma::vec compute_residuals(double step_length) override {
    evaluated_lengths.push_back(step_length);
    return {script[std::min<std::size_t>(-std::ilogb(step_length), script.size() - 1)]};
  }
  void accept_step(double step_length) override { accepted_lengths.push_back(step_length); }
  bool is_final_step(StepResiduals& residuals) override {
    return final_step_test && final_step_test(residuals);
  }
  bool allows_nonmonotone_step(const arma::vec& residuals) const override {
    return residuals[0] < 5;
  }
  bool is_over_budget() const override { return ridges.size() >= step_budget; }
  bool has_converged(const IterationSummary& iteration) override {
    iterations.push_back(iteration);
    return iteration.final_cost < cost_tolerance;
  }

  std::vector<Numbers> scripts;
  double initial_residual = 1, cost_tolerance = 0;
  std::size_t step_budget = 1000;
  std::function<bool(StepResiduals&)> final_step_test;

  Numbers script, ridges, evaluated_lengths, accepted_lengths;
  std::vector<IterationSummary> iterations;
};

/// Each step fills its radius, up to `max_length`, and predicts `predicted_decrease`. Trial i has
/// the gain ratio `gain_ratios[i]`, or cannot be evaluated. The last entry repeats.
struct FakeTrustRegionProblem : TrustRegionProblem {
  double get_cost() const override { return cost; }
  double compute_decrease_tolerance() const override { return tolerance; }
  TrustRegionStep compute_step(double radius) override {
    step_radius = radius;
    return {.length = std::min(radius, max_length), .predicted_decrease = predicted_decrease};
  }
  std::optional<double> evaluate_step() override {
    const std::optional<double> ratio = gain_ratios[std::min(radii.size(), gain_ratios.size() - 1)];
    radii.push_back(step_radius);
    trial_cost = ratio.transform([&](double value) { return cost - value * predicted_decrease; });
    return trial_cost;
  }
  void accept_step() override { cost = trial_cost.value(); }
  bool escape_plateau(double min_decrease) override {
    if (escape_count == 0) {
      return false;
    }
    --escape_count;
    cost -= 2 * min_decrease;
    return true;
  }
  bool requires_fast_progress() const override { return is_cost_large; }

  std::vector<std::optional<double>> gain_ratios;
  double cost = 100, tolerance = 0.01, predicted_decrease = 1, max_length = HUGE_VAL;
  int escape_count = 0;
  bool is_cost_large = false;

  double step_radius = 0;
  std::optional<double> trial_cost;
  Numbers radii; ///< Of the steps that were evaluated.
};

/// A dense nonlinear least-squares problem with a known minimiser.
struct TestFunction {
  std::function<arma::vec(const arma::vec&)> compute_residuals;
  std::function<arma::mat(const arma::vec&)> compute_jacobian;
  arma::vec start, minimizer;
};

/// Returns Rosenbrock's function, with a random start.
TestFunction make_rosenbrock(const Random& random) {
  return {[](const arma::vec& x) { return arma::vec{10 * (x[1] - x[0] * x[0]), 1 - x[0]}; },
          [](const arma::vec& x) { return arma::mat{{-20 * x[0], 10}, {-1, 0}}; },
          arma::vec{-1.2, 1} + 0.5 * make_normal_matrix(2, 1, random), arma::vec{1, 1}};
}

/// Returns the fit of a·exp(b·t) to noisy data. The noise is orthogonal to the Jacobian at the true
/// parameters, which therefore minimise a cost that is not 0.
TestFunction make_exponential_fit(const Random& random) {
  const arma::vec times = arma::linspace(0, 2, 12);
  const arma::vec truth{1 + random.uniform(0), -2 * random.uniform(1)};
  const auto compute_jacobian = [times](const arma::vec& x) -> arma::mat {
    const arma::vec values = arma::exp(x[1] * times);
    return arma::join_rows(values, x[0] * times % values);
  };
  const arma::mat tangents = arma::orth(compute_jacobian(truth));
  const arma::vec noise = 0.01 * make_normal_matrix(times.size(), 1, random.stream("noise"));
  const arma::vec data =
      truth[0] * arma::exp(truth[1] * times) + noise - tangents * tangents.t() * noise;
  return {[=](const arma::vec& x) -> arma::vec { return x[0] * arma::exp(x[1] * times) - data; },
          compute_jacobian, arma::vec{0.2, 1}, truth};
}

/// Adapts a TestFunction to the line search.
struct DenseLineSearchProblem : LineSearchProblem {
  explicit DenseLineSearchProblem(const TestFunction& test_function)
      : function(test_function), x(function.start) {}

  arma::vec compute_step(int /*iteration*/, double ridge) override {
    arma::vec residuals = function.compute_residuals(x);
    step = solve_ridge(function.compute_jacobian(x), -residuals, ridge);
    return residuals;
  }
  arma::vec compute_residuals(double step_length) override {
    return function.compute_residuals(x + step_length * step);
  }
  void accept_step(double step_length) override { x += step_length * step; }
  bool is_final_step(StepResiduals& /*residuals*/) override { return arma::norm(step) < 1e-7; }

  const TestFunction& function;
  arma::vec x, step;
};

/// Adapts a TestFunction to a trust region in the maximum norm.
struct DenseTrustRegionProblem : TrustRegionProblem {
  explicit DenseTrustRegionProblem(const TestFunction& test_function)
      : function(test_function), x(function.start) {}

  double compute_cost(const arma::vec& point) const {
    return std::pow(arma::norm(function.compute_residuals(point)), 2);
  }
  double get_cost() const override { return compute_cost(x); }
  double compute_decrease_tolerance() const override { return 1e-16; }
  TrustRegionStep compute_step(double radius) override {
    const arma::mat jacobian = function.compute_jacobian(x);
    const arma::vec rhs = -function.compute_residuals(x);
    const arma::vec bounds = radius * arma::ones(x.size());
    step = solve_bounded_ridge(jacobian, rhs, -bounds, bounds, 1e-14);
    const arma::vec change = jacobian * step;
    return {arma::abs(step).max(), arma::dot(change, 2 * rhs - change)};
  }
  std::optional<double> evaluate_step() override { return compute_cost(x + step); }
  void accept_step() override { x += step; }

  const TestFunction& function;
  arma::vec x, step;
};

/// Checks that the adapter `Problem` reaches the minimiser of each test function under `options`.
template <class Problem, class Options> void check_known_minima(const Options& options) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    for (const TestFunction& function :
         {make_rosenbrock(Random(seed)), make_exponential_fit(Random(seed))}) {
      const auto compute_cost = [&](const arma::vec& x) {
        return arma::accu(arma::square(function.compute_residuals(x)));
      };
      Problem problem(function);
      const GaussNewtonSummary summary = minimize_gauss_newton(problem, options);
      BOOST_TEST_CONTEXT("seed " << seed << ", minimiser " << function.minimizer.t()) {
        BOOST_TEST((summary.termination_reason == TerminationReason::converged));
        BOOST_TEST(arma::norm(problem.x - function.minimizer) < 1e-6);
        BOOST_TEST(std::abs(summary.initial_cost / compute_cost(function.start) - 1) < 1e-13);
        BOOST_TEST(std::abs(summary.final_cost - compute_cost(function.minimizer)) < 1e-13);
      }
    }
  }
}

} // namespace

BOOST_FIXTURE_TEST_SUITE(line_search, FakeLineSearchProblem)

BOOST_AUTO_TEST_CASE(known_minima_are_reached) {
  check_known_minima<DenseLineSearchProblem>(LineSearchOptions{.max_halving_count = 12});
}

BOOST_AUTO_TEST_CASE(a_step_is_halved_until_it_reduces_the_cost) {
  scripts = {{arma::datum::nan, 1, 0.5}};
  const auto summary = minimize_gauss_newton(*this, {.max_iteration_count = 1});
  check_termination(summary, TerminationReason::iteration_limit, 1);
  check_sequence(evaluated_lengths, {1, 0.5, 0.25});
  check_sequence(accepted_lengths, {0.25});
  check_sequence({summary.initial_cost, summary.final_cost}, {1, 0.25});
}

BOOST_AUTO_TEST_CASE(rejections_raise_the_ridge_until_a_stall) {
  scripts = {{2}};
  const auto summary = minimize_gauss_newton(*this, {.max_halving_count = 2});
  check_termination(summary, TerminationReason::stalled, 7);
  check_sequence(ridges, {1e-14, 1e-9, 1e-7, 1e-5, 1e-3, 0.1, 10});
  BOOST_TEST(evaluated_lengths.size() == 7U * 3);
  BOOST_TEST(accepted_lengths.empty());
  BOOST_TEST(summary.final_cost == 1);
}

BOOST_AUTO_TEST_CASE(only_full_steps_lower_the_ridge) {
  scripts = {{2}, {2}, {2, 0.5}, {0.5}};
  minimize_gauss_newton(
      *this,
      {.max_iteration_count = 7, .min_ridge = 1e-6, .min_damped_ridge = 0.125, .ridge_factor = 4});
  check_sequence(ridges, {1e-6, 0.125, 0.5, 0.5, 0.125, 1e-6, 1e-6});
}

BOOST_AUTO_TEST_CASE(a_final_step_is_undamped_and_may_increase_the_cost) {
  scripts = {{HUGE_VAL}, {0.5}, {1.5}};
  final_step_test = [](StepResiduals& /*residuals*/) { return true; };
  const auto summary = minimize_gauss_newton(*this, {});
  check_termination(summary, TerminationReason::converged, 3);
  check_sequence(accepted_lengths, {1, 1});
  check_sequence({summary.final_cost}, {2.25});
}

BOOST_AUTO_TEST_CASE(the_linearization_error_is_the_quadratic_term_and_shares_its_evaluation) {
  scripts = {{3, 0.5}}; // r(t) = 1 − 4t + 6t²
  Numbers errors;
  final_step_test = [&](StepResiduals& residuals) {
    errors.push_back(residuals.estimate_linearization_error());
    return false;
  };
  minimize_gauss_newton(*this, {.max_iteration_count = 1});
  check_sequence(errors, {6});
  check_sequence(evaluated_lengths, {1, 0.5});
  check_sequence(accepted_lengths, {0.5});
}

BOOST_AUTO_TEST_CASE(nonmonotone_steps_need_permission_and_are_limited_in_total) {
  scripts = {{6, 0.5}, {2, 0.5}, {0.5}, {2, 0.5}};
  minimize_gauss_newton(*this, {.max_iteration_count = 5, .max_nonmonotone_step_count = 2});
  check_sequence(accepted_lengths, {0.5, 1, 1, 1, 0.5});
}

BOOST_AUTO_TEST_CASE(resampling_retries_at_the_same_ridge_until_the_problem_has_converged) {
  scripts = {{2}, {0.5}, {0.1}};
  cost_tolerance = 0.1;
  const auto summary = minimize_gauss_newton(*this, {.resamples_residuals = true});
  check_termination(summary, TerminationReason::converged, 3);
  check_sequence(ridges, {1e-14, 1e-14, 1e-14});
  BOOST_REQUIRE_EQUAL(iterations.size(), 3U);
  BOOST_TEST(!iterations[0].is_step_accepted);
  BOOST_TEST(iterations[1].is_step_accepted);
  BOOST_TEST(iterations[1].iteration == 1);
  check_sequence({iterations[1].initial_cost, iterations[1].final_cost}, {1, 0.25});
}

BOOST_AUTO_TEST_CASE(the_budget_is_checked_before_each_iteration) {
  scripts = {{0.5}};
  step_budget = 2;
  check_termination(minimize_gauss_newton(*this, {}), TerminationReason::work_limit, 2);
  check_termination(minimize_gauss_newton(*this, {}), TerminationReason::work_limit, 0);
}

BOOST_AUTO_TEST_CASE(a_stall_at_nan_residuals_is_a_breakdown) {
  initial_residual = arma::datum::nan;
  scripts = {{arma::datum::nan}};
  check_termination(minimize_gauss_newton(*this, {}), TerminationReason::breakdown, 7);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(trust_region, FakeTrustRegionProblem)

BOOST_AUTO_TEST_CASE(known_minima_are_reached) {
  check_known_minima<DenseTrustRegionProblem>(TrustRegionOptions{});
}

BOOST_AUTO_TEST_CASE(the_radius_follows_the_gain_ratio) {
  gain_ratios = {1, 1, 0.75, 0.25, -1, std::nullopt, arma::datum::nan, 0.5};
  const auto summary = minimize_gauss_newton(*this, {.max_iteration_count = 8, .max_radius = 3});
  check_termination(summary, TerminationReason::iteration_limit, 8);
  check_sequence(radii, {1, 2, 3, 3, 1, 1.0 / 3, 1.0 / 9, 1.0 / 27});
  check_sequence({summary.initial_cost, summary.final_cost}, {100, 96.5});
}

BOOST_AUTO_TEST_CASE(an_interior_step_does_not_grow_the_radius_and_shrinks_it_to_its_length) {
  max_length = 0.3;
  gain_ratios = {1, -1};
  minimize_gauss_newton(*this, {.max_iteration_count = 3});
  check_sequence(radii, {1, 1, 0.1});
}

BOOST_AUTO_TEST_CASE(only_consecutive_rejections_are_a_stall) {
  gain_ratios = {-1, -1, 0.5, 0};
  const auto summary = minimize_gauss_newton(*this, {.max_rejection_count = 3});
  check_termination(summary, TerminationReason::stalled, 6);
  BOOST_TEST(cost == 99.5);
}

BOOST_AUTO_TEST_CASE(a_negligible_predicted_decrease_converges_once_no_escape_is_left) {
  tolerance = 20;
  escape_count = 2;
  gain_ratios = {1};
  const auto summary = minimize_gauss_newton(*this, {});
  check_termination(summary, TerminationReason::converged, 3);
  BOOST_TEST(radii.empty());
  BOOST_TEST(summary.final_cost == 20);
}

BOOST_AUTO_TEST_CASE(a_rejection_within_the_tolerance_converges) {
  tolerance = 2;
  gain_ratios = {1, -1};
  check_termination(minimize_gauss_newton(*this, {}), TerminationReason::converged, 2);
}

BOOST_AUTO_TEST_CASE(slow_steps_are_a_stall_only_where_fast_progress_is_required) {
  gain_ratios = {1, 10, std::nullopt, 1};
  is_cost_large = true;
  const TrustRegionOptions options{.max_iteration_count = 10, .max_slow_step_count = 3};
  check_termination(minimize_gauss_newton(*this, options), TerminationReason::stalled, 4);
  BOOST_TEST(cost == 89);
  is_cost_large = false;
  check_termination(minimize_gauss_newton(*this, options), TerminationReason::iteration_limit, 10);
}

BOOST_AUTO_TEST_SUITE_END()
