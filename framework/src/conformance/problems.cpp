#include "conformance/checks.hpp"
#include "conformance/trial.hpp"
#include "sdk/expression/program.hpp"
#include "sdk/pde/region.hpp"

#include <fmt/format.h>

#include <numeric>

namespace strata {
namespace {

/// Returns the derivative of `formula` along `axis` by central differences, for a formula that
/// contains a `given` function.
Expr differentiate_numerically(const Expr& formula, std::size_t axis, const Domain& domain) {
  const double step =
      5e-4 * (domain.get_coordinates()[axis].high - domain.get_coordinates()[axis].low);
  return make_given_leaf(
      [=, count = domain.get_dimension_count()](std::span<const double> position) {
        Batch pair{2};
        for (std::size_t i = 0; i < count; ++i) {
          pair.inputs.insert(pair.inputs.end(), {position[i] - (i == axis ? step : 0),
                                                 position[i] + (i == axis ? step : 0)});
        }
        const auto values = evaluate(formula, pair);
        return (values[1] - values[0]) / (2 * step);
      });
}

bool is_symbolic(const Expr& formula) {
  return collect_nodes({&formula, 1}, Operation::given).empty();
}

/// Returns `formula` with each unknown replaced by its exact solution in `pde`.
Expr substitute_exact_solution(const Expr& formula, const Equations& pde) {
  return substitute(formula, [&](const Expr& leaf) {
    if (leaf->operation != Operation::unknown) {
      return leaf;
    }
    Expr value = *pde.unknowns[leaf->index].exact;
    for (std::size_t axis = 0; axis < max_coordinates; ++axis) {
      for (int derivative_order = 0; derivative_order < leaf->channel.begin()->first[axis];
           ++derivative_order) {
        value = is_symbolic(value) ? d(value, make_coordinate_leaf(axis))
                                   : differentiate_numerically(value, axis, pde.domain);
      }
    }
    return value;
  });
}

Batch sample_condition_points(const Equations& pde, const Condition& condition) {
  Batch batch;
  Region(pde.domain, condition).sample_points(Random(1), 0, 128, batch);
  return batch;
}

/// Checks each residual at the exact solution, relative to the residual's largest term. The
/// magnitudes of the unknowns are those in the interior.
void check_solution(const Equations& pde) {
  const Batch interior_points = sample_condition_points(pde, pde.conditions.front());
  const auto compute_norm = [&](const Expr& formula, const Batch& batch) {
    const auto values = evaluate(substitute_exact_solution(formula, pde), batch);
    return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
  };
  const bool is_exact =
      std::ranges::all_of(pde.unknowns, [](auto& unknown) { return is_symbolic(*unknown.exact); });
  for (const Condition& condition : pde.conditions) {
    if (!condition.is_pointwise()) {
      continue;
    }
    const Batch batch = sample_condition_points(pde, condition);
    for (const Expr& residual : condition.residuals) {
      double max_term = 1e-300;
      for (const Expr& leaf : collect_nodes({&residual, 1}, Operation::unknown)) {
        const double coefficient =
            compute_norm(differentiate_by_leaf(residual, leaf), batch) / compute_norm(1, batch);
        max_term = std::max(max_term, coefficient * compute_norm(leaf, interior_points));
      }
      require_at_most(compute_norm(residual, batch) / max_term, is_exact ? 1e-8 : 2e-3,
                      fmt::format("The relative residual of equation {} on '{}'",
                                  &residual - condition.residuals.data() + 1,
                                  Region(pde.domain, condition).get_name()));
    }
  }
}

void check_gradients(const Problem& problem) {
  const auto network = std::make_shared<Architecture>(mlp({4, 3}, Activation::tanh), problem.input,
                                                      problem.outputs.size(), problem.adapters);
  for (const auto& term : problem.terms) {
    Batch batch;
    term->draw(Random(1), 0, 40, batch);
    require_at_most(Trial(network, batch).gradient_mismatch(*term).in_double, 1e-5,
                    fmt::format("The gradient's relative error on '{}'", term->name));
  }
}

} // namespace

std::vector<Check> problem_checks(const Subject& subject) {
  const auto stage = subject.stage();
  std::vector<Check> checks;
  if (const auto* plugin = dynamic_cast<const Pde*>(stage.get())) {
    Equations pde;
    plugin->define(pde);
    if (std::ranges::all_of(pde.unknowns,
                            [](auto& unknown) { return unknown.exact.has_value(); })) {
      checks.push_back({"its exact solution leaves no residual", [pde] { check_solution(pde); }});
    }
  }
  checks.push_back({"its gradients match finite differences", [stage] {
                      check_gradients(dynamic_cast<const Problem&>(*stage->make_outline(1)));
                    }});
  return checks;
}

} // namespace strata
