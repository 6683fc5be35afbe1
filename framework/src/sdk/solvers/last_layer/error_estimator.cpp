#include "sdk/solvers/last_layer/error_estimator.hpp"

#include "sdk/expression/program.hpp"
#include "sdk/pde/region.hpp"
#include "sdk/pde/solution_error.hpp"
#include "sdk/pde/structure.hpp"

#include <strata/core/assert.hpp>

namespace strata::last_layer {

ErrorEstimator::ErrorEstimator(const PoolFeatures& enlarged_features, const Domain& domain,
                               const Options& options)
    : options_(options), unknown_count_(enlarged_features.unknown_count),
      fitted_coefficient_count_(enlarged_features.fitted_coefficient_count) {
  Region(domain, {})
      .sample_points(Random(0).stream("test points"), 0, options.test_point_count, test_points_);
  feature_values_ = enlarged_features.evaluate_features(test_points_);
}

arma::mat ErrorEstimator::compute_outputs(const arma::mat& coefficients) const {
  const std::size_t point_count = options_.test_point_count;
  const std::size_t feature_count =
      (coefficients.n_rows - fitted_coefficient_count_) / unknown_count_ - 1;
  STRATA_ASSERT(feature_count <= feature_values_.n_cols);
  arma::mat outputs(point_count * unknown_count_, coefficients.n_cols);
  for (std::size_t unknown = 0; unknown < unknown_count_; ++unknown) {
    const std::size_t first_row = unknown * point_count;
    multiply<double>({&coefficients[unknown * feature_count], coefficients.n_rows, 1},
                     {feature_values_.memptr(), feature_count, point_count},
                     {&outputs[first_row], outputs.n_cols, outputs.n_rows}, point_count);
    outputs.rows(first_row, first_row + point_count - 1).each_row() +=
        coefficients.row(feature_count * unknown_count_ + unknown);
  }
  return outputs;
}

arma::mat ErrorEstimator::apply_hard_constraints(const Equations& equations,
                                                 const arma::vec& outputs) const {
  arma::mat values = arma::reshape(outputs, options_.test_point_count, unknown_count_);
  for (std::size_t unknown = 0; unknown < unknown_count_; ++unknown) {
    if (const std::optional<Expr>& form = equations.unknowns[unknown].form) {
      // The outputs are passed to the formula as additional coordinates.
      Batch extended_points = test_points_;
      extended_points.inputs.append_range(outputs);
      values.col(unknown) = arma::vec(
          evaluate(replace_unknowns_by_coordinates(*form, equations.domain), extended_points));
    }
  }
  return values;
}

double ErrorEstimator::estimate_error(const Equations& equations, const arma::vec& outputs,
                                      const arma::vec& reference_outputs) const {
  const arma::mat reference = apply_hard_constraints(equations, reference_outputs);
  const arma::mat gauge_free = remove_gauge_modes(equations, test_points_, reference);
  return options_.safety_factor *
         compute_solution_error(equations, test_points_, apply_hard_constraints(equations, outputs),
                                reference, compute_error_scales(equations, gauge_free, gauge_free))
             .error;
}

} // namespace strata::last_layer
