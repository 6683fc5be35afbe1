#include "sdk/pde/jumps.hpp"
#include "sdk/pde/known_solution.hpp"
#include "sdk/pde/residual_term.hpp"
#include "sdk/pde/scaling.hpp"
#include "sdk/pde/structure.hpp"
#include "sdk/pde/table_coverage.hpp"
#include "sdk/pde/verification_data.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace strata {
namespace {

/// Returns the part of `equations` that a solver may use: all but the known solution. Each unknown
/// gets its scale from `scaling`.
std::shared_ptr<const Equations> remove_known_solution(Equations equations,
                                                       const Scaling& scaling) {
  for (std::size_t i = 0; i < equations.unknowns.size(); ++i) {
    Equations::Unknown& unknown = equations.unknowns[i];
    unknown = {.name = unknown.name,
               .form = unknown.form,
               .scale = scaling.get_unknown_scales()[i],
               .guess = unknown.guess};
  }
  equations.reference_points.reset();
  equations.shown.clear();
  return std::make_shared<Equations>(std::move(equations));
}

/// Throws Error unless `noise` is given for exactly the measured formulas, or for none. It
/// determines their relative weights, so it must be either all given or all estimated.
void require_consistent_noise(const Equations& equations) {
  std::set<std::uint64_t> measured_formulas;
  for (const Condition& condition : equations.conditions) {
    if (!condition.measured) {
      continue;
    }
    measured_formulas.insert(condition.measured_formula->hash);
    if (!equations.noises.empty() && !equations.get_noise(condition.measured_formula)) {
      throw Error(ErrorCode::missing_value,
                  fmt::format("'{}' has no `noise`. Give it for all that is measured, or for none.",
                              condition.measured_name),
                  {{"name", condition.measured_name}});
    }
  }
  for (const auto& [formula, deviation] : equations.noises) {
    if (!measured_formulas.contains(formula->hash)) {
      throw Error(ErrorCode::missing_value,
                  fmt::format("{} has a `noise`, but no measurements.",
                              is_plain_unknown(formula)
                                  ? "'" + equations.unknowns[formula->index].name + "'"
                                  : "A formula"));
    }
  }
}

/// Returns the sentences of a caption that state the scales of the unknowns, and the scales and
/// weights of the residuals of `regions`.
std::string format_scaling_caption(const Equations& equations, const std::vector<Region>& regions,
                                   const Scaling& scaling) {
  std::vector<std::string> unknowns;
  const auto gauge_axes = find_gauge_axes(equations);
  for (const Equations::Scale& scale : scaling.get_unknown_scales()) {
    const bool has_gauge = gauge_axes[unknowns.size()].has_value();
    unknowns.push_back(fmt::format("{} as {:.3g} ± {:.3g}{}",
                                   equations.unknowns[unknowns.size()].name, scale.typical,
                                   scale.spread, has_gauge ? " (nothing fixes its level)" : ""));
  }
  std::vector<std::string> terms;
  terms.reserve(regions.size());
  for (const Region& region : regions) {
    terms.push_back(fmt::format(
        "'{}' is divided by {:.3g} and has weight {:.3g}", region.get_name(),
        fmt::join(scaling.get_residual_scales(region), ", "), region.get_condition().factor));
  }
  return fmt::format(" For scaling only, it takes {}. In the loss, {}.", fmt::join(unknowns, ", "),
                     fmt::join(terms, "; "));
}

} // namespace

void pose(const Equations& equations, Problem& problem) {
  problem.coordinates = equations.domain.get_coordinates();
  problem.input = {problem.coordinates.size()};
  for (const auto& unknown : equations.unknowns) {
    problem.outputs.push_back(unknown.name);
    problem.has_constants = problem.has_constants || unknown.is_constant();
  }
  require_consistent_noise(equations);
  problem.mathematics = equations.mathematics();
  std::vector<Region> regions;
  for (const Condition& condition : equations.conditions) {
    if (!condition.residuals.empty()) {
      require_table_coverage(regions.emplace_back(equations.domain, condition));
    }
  }
  const Scaling scaling(equations, regions);
  problem.adapters = scaling.make_adapters();
  for (const Region& region : regions) {
    problem.terms.push_back(make_residual_term(region, scaling.make_scaled_residuals(region)));
  }
  if (!find_active_jumps(equations).empty()) {
    problem.needs_pieces =
        "The equation differentiates a formula that jumps, such as the flux between two materials. "
        "The solution then has a kink, which one smooth network cannot learn from the residual: it "
        "would solve another equation. Use `train.auto` without a `network`, or give the flux an "
        "unknown of its own, as in \"q / k = u_x\" and \"q_x = 0\".";
  }
  problem.equations = remove_known_solution(equations, scaling);

  const auto known_solution = std::make_shared<KnownSolution>(equations);
  problem.sample = [known_solution](std::optional<std::size_t> points_per_axis, auto /*first*/) {
    return known_solution->get_grid(points_per_axis);
  };
  if (!equations.shown.empty() || std::ranges::any_of(equations.unknowns, [](const auto& unknown) {
        return unknown.exact.has_value();
      })) {
    problem.draw_on_demand = [known_solution] {
      return std::vector{known_solution->make_figure()};
    };
  }
  problem.score_names = {"error"};
  const auto verification_data = std::make_shared<VerificationData>(
      problem.equations, known_solution, format_scaling_caption(equations, regions, scaling));
  problem.verification_data = verification_data;
  problem.find_diagnostic = [verification_data] { return verification_data->find_diagnostic(); };
  problem.estimate.seconds = 0.02;
}

Equations Pde::stated() const {
  Equations equations;
  define(equations);
  if (equations.domain.get_dimension_count() == 0 ||
      equations.conditions.front().residuals.empty()) {
    throw Error(ErrorCode::ill_posed_problem,
                "A PDE needs a domain and at least one equation inside it.");
  }
  return equations;
}

void Pde::outline(Problem& problem) const {
  pose(stated(), problem);
}

} // namespace strata
