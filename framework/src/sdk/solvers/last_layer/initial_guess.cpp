#include "sdk/solvers/last_layer/initial_guess.hpp"

#include "sdk/expression/node.hpp"
#include "sdk/solvers/last_layer/discretization.hpp"

namespace strata::last_layer {
namespace {

/// Returns the donor of `pool` with the lowest loss on `problem`, at `point_count` points for each
/// term. Returns null if no donor has the problem's number of unknowns and a finite loss.
const Model* find_nearest_donor(const Pool& pool, const Problem& problem, std::size_t point_count) {
  const Model* nearest = nullptr;
  double min_loss = HUGE_VAL;
  for (const Input<Model>& donor : pool.donors) {
    if (donor->problem->outputs.size() != problem.outputs.size()) {
      continue;
    }
    Evaluator<double> evaluator(donor->architecture);
    Batch batch;
    double loss = 0;
    try {
      for (const auto& term : problem.terms) {
        term->draw(Random(0), 0, term->fixed_points.value_or(point_count), batch);
        loss += evaluator.loss(*term, batch, donor->weights());
      }
    } catch (const UndefinedLoss&) {
      continue;
    }
    if (loss < min_loss) {
      min_loss = loss;
      nearest = donor.get();
    }
  }
  return nearest;
}

} // namespace

arma::vec compute_initial_guess(const Pool& pool, const PoolFeatures& features,
                                const Problem& problem, const LastLayerTuning& tuning) {
  arma::vec constant = features.make_constant_coefficients(*problem.equations);
  const Model* donor = find_nearest_donor(pool, problem, tuning.donor_selection_points);
  if (donor == nullptr) {
    return constant;
  }
  // The residuals of these equations are the unknowns themselves.
  Equations identity = *problem.equations;
  identity.conditions = {Condition()};
  for (std::size_t unknown = 0; unknown < features.unknown_count; ++unknown) {
    identity.conditions.front().residuals.push_back(make_unknown_leaf(unknown));
  }
  const std::size_t point_count =
      std::max(tuning.min_initial_guess_points, 2 * features.get_feature_count());
  LastLayerProblem regression(features, identity, compute_relative_scales(pool, identity),
                              {.interior = point_count}, {});
  regression.draw_points(Random(0));
  const RidgeQr qr = regression.linearize(constant, tuning.initial_guess_ridge);
  const arma::vec targets =
      regression.to_weighted_rows(donor->predict(regression.get_interior_points()));
  return constant + qr.solve(targets - regression.compute_residuals(constant)).x;
}

} // namespace strata::last_layer
