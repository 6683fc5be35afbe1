// The gradients and Jacobians of an inverse problem's loss terms, against finite differences.
#include "conformance/trial.hpp"

#include <strata/core/products.hpp>
#include <strata/pde.hpp>

#include <boost/test/unit_test.hpp>

#include <numeric>

using namespace strata;

namespace {

/// Returns a problem with a bounded constant, two fields, two integrals and measurements.
std::shared_ptr<Problem> make_inverse_problem() {
  Equations pde;
  const auto [x, y] = pde.box({"x", 0, 2}, {"y", -1, 1});
  pde.periodic(y);
  const Expr u = pde.unknown("u");
  const Expr c = pde.fit("c", {.value = 2, .low = 1, .high = 4});
  const Expr k = pde.fit("k", {.value = 0.5, .low = 0, .of = {x}});
  const Expr q = pde.fit("q", {.value = -3, .of = {x, y}});
  pde.require(d(k * d(u, x), x) + c * d(u, y, y) == q * u + d(q, x, y));
  pde.on("x.min").require(k == 1);
  pde.integral(u * u, c);
  pde.integral(k * pde.normal_derivative(u), 1, {"x.max"}, y > 0.2);
  pde.measurements(u, {.points = 3, .inputs = {0.1, 1, 1.5, 0, 0.5, -0.5}, .data = {1, 2, 4}});
  auto problem = std::make_shared<Problem>();
  pose(pde, *problem);
  return problem;
}

} // namespace

BOOST_AUTO_TEST_CASE(fitted_outputs_and_integrals_have_correct_jacobians_and_gradients) {
  const auto problem = make_inverse_problem();
  const auto network = std::make_shared<Architecture>(mlp({4, 3}, Activation::tanh), problem->input,
                                                      problem->outputs.size(), problem->adapters);
  std::vector<double> weights(network->weights());
  for (std::size_t i = 0; i < weights.size(); ++i) {
    weights[i] = 0.3 * Random(1).normal(i);
  }
  Evaluator<double> evaluator(network);
  for (const auto& term : problem->terms) {
    Batch batch;
    term->draw(Random(1), 0, 5, batch);
    std::vector<double> gradient(weights.size());
    const double loss = evaluator.loss(*term, batch, weights, {.weights = gradient});

    std::vector<double> residuals(batch.points);
    AlignedVector<double> memory(weights.size() * point_multiple);
    const Tile<double> jacobian{memory.data(), weights.size(), 1, point_multiple, point_multiple};
    evaluator.residuals(*term, batch, {0, batch.points}, 0, weights, residuals, jacobian);
    const auto dot_with_residuals = [&](const double* row) {
      return std::inner_product(residuals.begin(), residuals.end(), row, 0.0);
    };
    BOOST_TEST(std::abs(dot_with_residuals(residuals.data()) - loss) < 1e-10 * loss, term->name);

    constexpr double step = 1e-6;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const auto compute_shifted_loss = [&](double shift) {
        std::vector<double> shifted_weights = weights;
        shifted_weights[i] += shift;
        return evaluator.loss(*term, batch, shifted_weights);
      };
      const double difference_quotient =
          (compute_shifted_loss(step) - compute_shifted_loss(-step)) / (2 * step);
      BOOST_TEST(std::abs(gradient[i] - difference_quotient) < 1e-6 * loss, term->name << ' ' << i);
      BOOST_TEST(std::abs(2 * dot_with_residuals(jacobian.at(i)) - difference_quotient) <
                 1e-6 * loss);
    }
  }
}
