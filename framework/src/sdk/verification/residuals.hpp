#pragma once

#include <strata/networks/evaluator.hpp>
#include <strata/networks/model.hpp>

namespace strata::verification {

/// Returns the residual of `model` in one `equation` of `term` at each point of `batch`. The
/// residuals are scaled so that their squares add up to that equation's loss.
inline std::vector<double> compute_residuals(const Model& model, const Term& term,
                                             std::size_t equation, const Batch& batch) {
  std::vector<double> residuals(batch.points);
  Evaluator<double>(model.trained_architecture())
      .residuals(term, batch, {0, batch.points}, equation, model.weights(), residuals);
  return residuals;
}

} // namespace strata::verification
