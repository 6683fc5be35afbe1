// The architecture of a piecewise model.
#include "sdk/pde/structure.hpp"
#include "sdk/solvers/random_feature/equation_system.hpp"
#include "sdk/solvers/random_feature/piecewise_op.hpp"

#include <strata/solvers/random_feature/solver.hpp>

namespace strata {
namespace {

/// Returns, for each coordinate of `domain`, its range if it is periodic.
std::vector<std::optional<Interval>> get_periods(const Domain& domain) {
  std::vector<std::optional<Interval>> periods(domain.get_dimension_count());
  for (std::size_t axis = 0; axis < periods.size(); ++axis) {
    if (domain.is_periodic(axis)) {
      const Coordinate& coordinate = domain.get_coordinates()[axis];
      periods[axis] = {coordinate.low, coordinate.high};
    }
  }
  return periods;
}

} // namespace

void make_piecewise_model_outline(const Input<Problem>& problem, Model& model) {
  using random_feature::Decomposition;
  const random_feature::EquationSystem system(*problem->equations);
  const auto make_blueprint =
      [periods = get_periods(system.equations.domain)](Decomposition decomposition) {
        Blueprint blueprint;
        blueprint.apply(random_feature::make_piecewise_op(std::move(decomposition), periods),
                        {Blueprint::input()});
        return blueprint;
      };
  model.problem = problem;
  model.assemble = [make_blueprint, problem, predicates = system.region_predicates,
                    adapters = make_constraint_adapters({&system.equations})](
                       const std::vector<double>& numbers) {
    return std::make_shared<Architecture>(
        make_blueprint(Decomposition::from_numbers(numbers, predicates)), problem->input,
        problem->outputs.size(), adapters);
  };
  // The subdomains are not known until the problem is solved.
  const Decomposition placeholder(std::make_shared<random_feature::SineFeatures>(
                                      system.get_dimension_count(), std::vector{0.0}),
                                  system.region_predicates, {});
  model.blueprint = std::make_shared<Blueprint>(make_blueprint(placeholder));
  model.set_architecture(model.assemble(placeholder.to_numbers()));
}

} // namespace strata
