#include "sdk/pde/scaling.hpp"
#include "sdk/expression/formula_op.hpp"
#include "sdk/expression/program.hpp"
#include "sdk/pde/fitted_series.hpp"
#include "sdk/pde/gain_graph.hpp"
#include "sdk/pde/residual_term.hpp"
#include "sdk/pde/structure.hpp"

#include <strata/numerics/statistics.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace strata {
namespace {

constexpr std::size_t scaling_point_count = 512;

/// Returns `scale`, or 1 if it is 0, subnormal or not finite.
double replace_degenerate_scale(double scale) {
  return std::isnormal(scale) ? scale : 1;
}

/// Returns the absolute value of each of `values`, or 0 where it is not finite.
std::vector<double> to_finite_magnitudes(std::vector<double> values) {
  for (double& value : values) {
    value = std::isfinite(value) ? std::abs(value) : 0;
  }
  return values;
}

/// Returns the RMS of `values`, of which those that are not finite count as 0.
double compute_finite_rms(std::vector<double> values) {
  return compute_rms(to_finite_magnitudes(std::move(values)));
}

/// Returns `residual` with each fitted unknown replaced by its initial guess, unless that would
/// leave no unknown in it.
Expr substitute_initial_guesses(const Equations& equations, const Expr& residual) {
  const Expr updated = substitute(residual, [&](const Expr& leaf) -> Expr {
    if (leaf->operation != Operation::unknown || !equations.unknowns[leaf->index].guess) {
      return leaf;
    }
    return order(get_derivative(leaf)) == 0 ? equations.unknowns[leaf->index].guess->value : 0;
  });
  return collect_unknowns(updated).empty() ? residual : updated;
}

} // namespace

Scaling::Scaling(const Equations& equations, const std::vector<Region>& regions)
    : equations_(equations), scales_(equations.unknowns.size(), {0, 0}) {
  for (const Region& region : regions) {
    const auto batch = std::make_shared<Batch>();
    region.sample_points(Random(0), 0, scaling_point_count, *batch);
    for (std::size_t index = 0; index < region.get_condition().residuals.size(); ++index) {
      SampledResidual& residual = residuals_.emplace_back(
          substitute_initial_guesses(equations, region.get_condition().residuals[index]), &region,
          index, batch);
      for (const Expr& leaf : collect_unknowns(residual.formula)) {
        residual.terms.push_back({leaf, differentiate_by_leaf(residual.formula, leaf)});
      }
    }
  }
  if (residuals_.empty()) {
    scales_.assign(scales_.size(), {});
    return;
  }
  residuals_by_unknown_.resize(scales_.size());
  for (const SampledResidual& residual : residuals_) {
    for (const LinearTerm& term : residual.terms) {
      std::vector<const SampledResidual*>& containing = residuals_by_unknown_[term.leaf->index];
      if (containing.empty() || containing.back() != &residual) {
        containing.push_back(&residual);
      }
    }
  }
  estimate_unknown_scales();
  for (SampledResidual& residual : residuals_) {
    require_finite(residual);
    residual.scale = compute_residual_scale(residual);
  }
}

void Scaling::estimate_unknown_scales() {
  const std::size_t unknown_count = scales_.size();
  const auto update_scales = [&](const auto& estimate) {
    auto updated = scales_;
    for (std::size_t j = 0; j < unknown_count; ++j) {
      updated[j] = equations_.unknowns[j].scale.value_or(estimate(j, scales_[j]));
    }
    scales_ = updated;
  };
  using Scale = Equations::Scale;
  update_scales(
      [&](std::size_t j, Scale /*current*/) { return estimate_scale_from_conditions(j); });
  const std::vector<Derivative> orders = compute_max_derivative_orders(equations_);
  for (std::size_t j = 0; j < unknown_count; ++j) {
    wavenumbers_.push_back(estimate_wavenumbers(j, orders[j]));
  }
  std::vector<double> min_scales(unknown_count);
  for (std::size_t j = 0; j < unknown_count; ++j) {
    min_scales[j] = scales_[j].spread;
    for (const SampledResidual* residual : residuals_by_unknown_[j]) {
      if (!residual->is_interior() && !has_fixed_scale(j)) {
        min_scales[j] = std::max(min_scales[j], compute_forced_scale(*residual, j));
      }
    }
  }
  balance_scales(State::constant, min_scales);
  balance_scales(State::varying, min_scales); // Products of unknowns vanish in the first pass.
  const auto count_unscaled = [this] { return std::ranges::count(scales_, 0.0, &Scale::spread); };
  for (std::ptrdiff_t previous_count = 0;
       unknown_count > 1 && count_unscaled() != previous_count;) {
    previous_count = count_unscaled();
    update_scales([&](std::size_t j, Scale current) {
      return Scale{current.typical, current.spread > 0 ? current.spread : compute_coupled_scale(j)};
    });
  }
  update_scales([](std::size_t /*j*/, Scale current) {
    const double scale =
        replace_degenerate_scale(current.spread > 0 ? current.spread : std::abs(current.typical));
    return Scale{std::abs(current.typical) < 1e-9 * scale ? 0 : current.typical, scale};
  });
}

bool Scaling::has_fixed_scale(std::size_t unknown) const {
  const auto is_measurement = [unknown](const SampledResidual* residual) {
    const Condition& condition = residual->region->get_condition();
    return condition.measured && is_plain_unknown(condition.measured_formula) &&
           condition.measured_formula->index == unknown;
  };
  return equations_.unknowns[unknown].scale ||
         (scales_[unknown].spread > 0 &&
          std::ranges::any_of(residuals_by_unknown_[unknown], is_measurement));
}

// Unknowns that drive each other in a cycle vary faster than the box suggests, and so with a
// smaller amplitude. The loop gain corrects for that.
void Scaling::balance_scales(State state, const std::vector<double>& min_scales) {
  const std::size_t unknown_count = scales_.size();
  std::vector<Gain> gains;
  std::vector<double> forced_scales(unknown_count);
  for (std::size_t j = 0; j < unknown_count; ++j) {
    const SampledResidual* governing = find_governing_equation(j);
    const double sensitivity = governing != nullptr ? compute_sensitivity(*governing, j, state) : 0;
    if (sensitivity == 0 || has_fixed_scale(j)) {
      continue;
    }
    forced_scales[j] = compute_forced_scale(*governing, j);
    for (const LinearTerm& term : governing->terms) {
      if (const double gain = term.leaf->index == j
                                  ? 0
                                  : compute_term_magnitude(*governing, term, state) / sensitivity;
          gain > 0) {
        gains.push_back({.source = term.leaf->index, .target = j, .factor = gain});
      }
    }
  }
  const double loop_gain = compute_loop_gain(unknown_count, gains);
  std::vector<double> balanced_scales = min_scales;
  for (std::size_t j = 0; j < unknown_count; ++j) {
    balanced_scales[j] = std::max(balanced_scales[j], forced_scales[j] / loop_gain);
  }
  propagate_scales(gains, loop_gain, balanced_scales);
  for (std::size_t j = 0; j < unknown_count; ++j) {
    if (!equations_.unknowns[j].scale) {
      scales_[j].spread = balanced_scales[j];
    }
  }
}

const Scaling::SampledResidual* Scaling::find_governing_equation(std::size_t unknown) const {
  const SampledResidual* governing = nullptr;
  std::pair<int, int> best_orders{-1, 0};
  for (const SampledResidual* residual : residuals_by_unknown_[unknown]) {
    std::pair<int, int> orders{-1, 0}; // The unknown's order, and minus that of the others.
    for (const auto& [leaf, coefficient] : residual->terms) {
      const auto derivative_order = static_cast<int>(order(get_derivative(leaf)));
      if (leaf->index == unknown) {
        orders.first = std::max(orders.first, derivative_order);
      } else {
        orders.second = std::min(orders.second, -derivative_order);
      }
    }
    if (residual->is_interior() && orders > best_orders) {
      best_orders = orders;
      governing = residual;
    }
  }
  return governing;
}

Position Scaling::estimate_wavenumbers(std::size_t unknown, const Derivative& max_orders) const {
  Position wavenumbers;
  wavenumbers.fill(1);
  const SampledResidual* governing = find_governing_equation(unknown);
  if (governing == nullptr) {
    return wavenumbers;
  }
  const double max_magnitude = compute_sensitivity(*governing, unknown, State::constant);
  for (std::size_t axis = 0; axis < equations_.domain.get_dimension_count(); ++axis) {
    Derivative along_axis{};
    along_axis[axis] = max_orders[axis];
    const Expr leaf = make_unknown_leaf(unknown, {{along_axis, 1}});
    const double leading = compute_term_magnitude(
        *governing, {leaf, differentiate_by_leaf(governing->formula, leaf)}, State::constant);
    if (max_orders[axis] > 0 && leading > 0) {
      wavenumbers[axis] = std::pow(max_magnitude / leading, 1.0 / max_orders[axis]);
    }
  }
  return wavenumbers;
}

std::vector<double> Scaling::evaluate_at_state(const Expr& formula, const SampledResidual& residual,
                                               State state) const {
  const Expr substituted = substitute(formula, [&](const Expr& leaf) {
    if (leaf->operation != Operation::unknown) {
      return leaf;
    }
    const auto [offset, scale] = scales_[leaf->index];
    const double base_value = order(get_derivative(leaf)) == 0 ? offset : 0;
    return Expr(state == State::constant ? base_value
                                         : base_value + scale * compute_derivative_scale(leaf));
  });
  // A table is by far the slowest operation, and the same coefficient is evaluated many times.
  if (collect_nodes({&substituted, 1}, Operation::table).empty()) {
    return evaluate(substituted, *residual.batch);
  }
  const auto [entry, is_new] = table_values_.try_emplace({residual.batch.get(), substituted->hash});
  if (is_new) {
    entry->second = evaluate(substituted, *residual.batch);
  }
  return entry->second;
}

double Scaling::compute_derivative_scale(const Expr& leaf) const {
  double scale = 1;
  for (std::size_t axis = 0; axis < equations_.domain.get_dimension_count(); ++axis) {
    const Coordinate& coordinate = equations_.domain.get_coordinates()[axis];
    scale *= std::pow(2 / (coordinate.high - coordinate.low), get_derivative(leaf)[axis]);
  }
  return scale;
}

double Scaling::compute_term_magnitude(const SampledResidual& residual, const LinearTerm& term,
                                       State state) const {
  const auto& [leaf, coefficient] = term;
  double magnitude = compute_derivative_scale(leaf) *
                     compute_finite_rms(coefficient->is_constant()
                                            ? std::vector{coefficient->value}
                                            : evaluate_at_state(coefficient, residual, state));
  if (!residual.is_interior()) {
    for (std::size_t axis = 0; axis < equations_.domain.get_dimension_count(); ++axis) {
      magnitude *= std::pow(wavenumbers_[leaf->index][axis], get_derivative(leaf)[axis]);
    }
  }
  return magnitude;
}

double Scaling::compute_sensitivity(const SampledResidual& residual, std::size_t unknown,
                                    State state) const {
  double max_magnitude = 0;
  for (const LinearTerm& term : residual.terms) {
    if (term.leaf->index == unknown) {
      max_magnitude = std::max(max_magnitude, compute_term_magnitude(residual, term, state));
    }
  }
  return max_magnitude;
}

double Scaling::compute_largest_term(const SampledResidual& residual) const {
  double max_magnitude = 0;
  for (const LinearTerm& term : residual.terms) {
    max_magnitude =
        std::max(max_magnitude, scales_[term.leaf->index].spread *
                                    compute_term_magnitude(residual, term, State::varying));
  }
  return max_magnitude;
}

Equations::Scale Scaling::estimate_scale_from_conditions(std::size_t unknown) const {
  std::vector<double> prescribed;
  const Expr value = make_unknown_leaf(unknown);
  const auto is_of_unknown = [unknown](const LinearTerm& term) {
    return term.leaf->index == unknown;
  };
  for (const SampledResidual* residual : residuals_by_unknown_[unknown]) {
    if (!residual->is_interior() && std::ranges::all_of(residual->terms, is_of_unknown)) {
      if (residual->region->get_condition().is_integral) {
        prescribed.push_back(solve_integral_for_constant(*residual));
        continue;
      }
      const Expr root = -residual->formula / differentiate_by_leaf(residual->formula, value);
      std::ranges::copy(evaluate_at_state(root, *residual, State::constant),
                        std::back_inserter(prescribed));
    }
  }
  if (const auto& form = equations_.unknowns[unknown].form; form) {
    std::ranges::copy(evaluate_at_state(*form, residuals_.front(), State::constant),
                      std::back_inserter(prescribed));
  }
  std::erase_if(prescribed, [](double number) { return !std::isfinite(number); });
  if (prescribed.empty()) {
    return {0, 0};
  }
  const auto [minimum, maximum] = std::ranges::minmax(prescribed);
  const double scale = (maximum - minimum) / 2;
  return {minimum + scale, scale > 1e-12 * std::max(std::abs(minimum), 1e-3) ? scale : 0};
}

double Scaling::solve_integral_for_constant(const SampledResidual& residual) const {
  constexpr int iteration_count = 80;
  const Expr value = make_unknown_leaf(residual.terms.front().leaf->index);
  const Expr derivative = differentiate_by_leaf(residual.formula, value);
  double constant = 1;
  const auto compute_sum = [&](const Expr& formula) {
    const auto to_constant = [&](const Expr& leaf) -> Expr {
      if (leaf->operation != Operation::unknown) {
        return leaf;
      }
      return leaf->hash == value->hash ? constant : 0;
    };
    const std::vector<double> results = evaluate(substitute(formula, to_constant), *residual.batch);
    return std::reduce(results.begin(), results.end());
  };
  double newton_step = 0;
  for (int iteration = 0; iteration < iteration_count; ++iteration) {
    newton_step = compute_sum(residual.formula) / compute_sum(derivative);
    constant -= newton_step;
  }
  return std::abs(newton_step) <= 1e-6 * std::abs(constant) ? constant : NAN;
}

double Scaling::compute_forced_scale(const SampledResidual& residual, std::size_t unknown) const {
  const double sensitivity = compute_sensitivity(residual, unknown, State::constant);
  if (!(sensitivity > 0)) {
    return 0;
  }
  const std::vector<double> forcing =
      to_finite_magnitudes(evaluate_at_state(residual.formula, residual, State::constant));
  return compute_mean(forcing) / sensitivity;
}

double Scaling::compute_coupled_scale(std::size_t unknown) const {
  double scale = 0;
  for (const SampledResidual* residual : residuals_by_unknown_[unknown]) {
    if (const double sensitivity = compute_sensitivity(*residual, unknown, State::constant);
        sensitivity > 0) {
      scale = std::max(scale, compute_largest_term(*residual) / sensitivity);
    }
  }
  return scale;
}

// A subexpression without unknowns that is NaN stays NaN in training, unless a branch excludes it.
void Scaling::require_finite(const SampledResidual& residual) const {
  const auto at_constant = evaluate_at_state(residual.formula, residual, State::constant);
  const auto at_varying = evaluate_at_state(residual.formula, residual, State::varying);
  for (std::size_t point = 0; point < at_constant.size(); ++point) {
    if (!std::isfinite(at_constant[point]) && !std::isfinite(at_varying[point])) {
      throw make_undefined_loss_error(*residual.region, residual.index, *residual.batch, point);
    }
  }
}

double Scaling::compute_residual_scale(const SampledResidual& residual) const {
  const double forcing =
      residual.is_interior()
          ? compute_finite_rms(evaluate_at_state(residual.formula, residual, State::constant))
          : 0;
  return replace_degenerate_scale(std::max(compute_largest_term(residual), forcing));
}

std::vector<double> Scaling::get_residual_scales(const Region& region) const {
  std::vector<double> residual_scales;
  for (const SampledResidual& residual : residuals_) {
    if (residual.region == &region) {
      residual_scales.push_back(residual.scale);
    }
  }
  return residual_scales;
}

std::vector<Expr> Scaling::make_scaled_residuals(const Region& region) const {
  std::vector<Expr> scaled = region.get_condition().residuals;
  std::ranges::transform(scaled, get_residual_scales(region), scaled.begin(), std::divides());
  return scaled;
}

Expr Scaling::make_decoder_formula(std::size_t unknown) const {
  const auto [offset, scale] = scales_[unknown];
  const Expr network_output = make_unknown_leaf(unknown);
  const auto& form = equations_.unknowns[unknown].form;
  if (!form) {
    return offset + scale * network_output;
  }
  if (equations_.unknowns[unknown].guess) {
    // The series op supplies all derivatives of a fitted unknown, those that are 0 included.
    return substitute(
        *form, [&](const Expr& leaf) { return leaf->is_constant() ? leaf : network_output; });
  }
  const double gain = compute_finite_rms(evaluate_at_state(
      differentiate_by_leaf(*form, network_output), residuals_.front(), State::constant));
  return substitute(*form, [&, factor = replace_degenerate_scale(scale / gain)](const Expr& leaf) {
    if (leaf->operation == Operation::coordinate) {
      return make_unknown_leaf(scales_.size() + leaf->index);
    }
    return leaf->is_constant() ? leaf : factor * network_output;
  });
}

Adapters Scaling::make_adapters() const {
  Adapters adapters;
  std::vector<Expr> features;
  for (std::size_t axis = 0; axis < equations_.domain.get_dimension_count(); ++axis) {
    const Coordinate& range = equations_.domain.get_coordinates()[axis];
    const Expr local =
        (make_unknown_leaf(axis) - (range.low + range.high) / 2) / ((range.high - range.low) / 2);
    if (equations_.domain.is_periodic(axis)) {
      features.insert(features.end(), {sin(pi * local), cos(pi * local)});
      adapters.hold_conditions = true;
    } else {
      features.push_back(local);
    }
  }
  std::vector<Expr> outputs;
  for (std::size_t j = 0; j < scales_.size(); ++j) {
    outputs.push_back(make_decoder_formula(j));
    adapters.hold_conditions = adapters.hold_conditions || equations_.unknowns[j].form;
  }
  const auto make_op_unless_identity = [](const std::vector<Expr>& formulas) {
    const bool is_identity =
        std::ranges::all_of(formulas, [](const Expr& formula) { return formula->is_leaf(); });
    return is_identity ? nullptr : make_formula_op(formulas);
  };
  adapters.encoder = make_op_unless_identity(features);
  adapters.decoder = make_op_unless_identity(outputs);
  adapters.fitted = make_series_op(equations_);
  return adapters;
}

} // namespace strata
