#include "sdk/solvers/random_feature/time_horizon.hpp"

#include "sdk/pde/residual_term.hpp"
#include "sdk/pde/scaling.hpp"

namespace strata::random_feature {
namespace {

/// Returns the formula for the elapsed fraction of the time, which is 0 if `system` is steady.
Expr make_elapsed_fraction(const EquationSystem& system) {
  const auto& time = system.time;
  if (!time) {
    return 0;
  }
  const Expr fraction = (make_coordinate_leaf(time->axis) - system.box.low[time->axis]) /
                        system.box.get_length(time->axis);
  return time->runs_backwards ? 1 - fraction : fraction;
}

/// Returns `condition` restricted to the first `time_fraction` of the time, unless it is at a
/// point.
Condition restrict_condition(Condition condition, const EquationSystem& system,
                             double time_fraction) {
  if (time_fraction < 1 && condition.point.empty()) {
    condition.selector =
        condition.selector.value_or(1) * (make_elapsed_fraction(system) <= time_fraction);
  }
  return condition;
}

} // namespace

std::vector<std::shared_ptr<const Term>> make_horizon_terms(const EquationSystem& system,
                                                            const PiecewiseFunction& solution,
                                                            double time_fraction) {
  std::vector<Region> regions;
  regions.reserve(system.equations.conditions.size());
  for (const Condition& condition : system.equations.conditions) {
    regions.emplace_back(system.equations.domain, condition);
  }
  const Scaling scaling(system.equations, regions);
  const double max_growth =
      std::ranges::max(compute_horizon_growth(system, solution, time_fraction));
  const double decay_rate = std::max(time_horizon_options.min_decay_rate, 1 + std::log(max_growth));
  std::vector<std::shared_ptr<const Term>> terms;
  for (const Region& region : regions) {
    // An early error propagates to all later times, so early residuals get more weight. Otherwise
    // the cheapest way to meet the later ones is often to decay to a trivial solution at the start.
    std::vector<Expr> residuals = scaling.make_scaled_residuals(region);
    for (Expr& residual : residuals) {
      residual = residual * exp(-decay_rate * make_elapsed_fraction(system) / time_fraction);
    }
    try {
      const Region restricted_region(
          region.get_domain(), restrict_condition(region.get_condition(), system, time_fraction));
      terms.push_back(make_residual_term(restricted_region, residuals));
    } catch (const Error&) {
      // The condition has no points before the horizon, and its weight after that is negligible.
      terms.push_back(make_residual_term(region, residuals));
    }
  }
  return terms;
}

std::vector<double> compute_horizon_growth(const EquationSystem& system,
                                           const PiecewiseFunction& solution,
                                           double time_fraction) {
  constexpr std::size_t point_count = time_horizon_options.growth_point_count;
  if (system.equations.is_inverse()) {
    return {1};
  }
  const Batch points = sample_horizon_points(system, time_fraction, point_count);
  const arma::mat positions(points.inputs.data(), points.points, system.get_dimension_count());
  const arma::mat values = system.apply_constraints(solution.evaluate(positions), positions);
  std::vector<double> growth;
  for (const Equations::Unknown& unknown : system.equations.unknowns) {
    const auto [typical, scale] = unknown.scale.value_or(Equations::Scale());
    const double deviation =
        arma::norm(values.col(growth.size()) - typical) / std::sqrt(point_count);
    growth.push_back(std::max(1.0, deviation / scale));
  }
  return growth;
}

Batch sample_horizon_points(const EquationSystem& system, double time_fraction,
                            std::size_t point_count) {
  Batch points;
  Region(system.equations.domain, restrict_condition({}, system, time_fraction))
      .sample_points(Random(0).stream("distance"), 0, point_count, points);
  return points;
}

} // namespace strata::random_feature
