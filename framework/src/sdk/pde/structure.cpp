#include "sdk/pde/structure.hpp"

#include "sdk/expression/formula_op.hpp"
#include "sdk/expression/program.hpp"
#include "sdk/pde/fitted_series.hpp"
#include "sdk/pde/region.hpp"

#include <algorithm>

namespace strata {

std::vector<Expr> collect_unknowns(std::span<const Expr> formulas) {
  return collect_nodes(formulas, Operation::unknown);
}

SymbolTable make_symbol_table(const Equations& equations) {
  SymbolTable symbols;
  const auto define = [&](auto method, const std::string& name, const Expr& formula) {
    try {
      (symbols.*method)(name, formula);
    } catch (const Error&) {
      return; // A compiled plugin may use names that a formula's text cannot, such as "u [K]".
    }
  };
  for (std::size_t axis = 0; axis < equations.domain.get_dimension_count(); ++axis) {
    define(&SymbolTable::define_coordinate, equations.domain.get_coordinates()[axis].name,
           make_coordinate_leaf(axis));
  }
  for (std::size_t index = 0; index < equations.unknowns.size(); ++index) {
    const Equations::Unknown& unknown = equations.unknowns[index];
    std::bitset<max_coordinates> constant_along;
    if (unknown.guess) {
      constant_along.set();
      for (const Expr& axis : unknown.guess->of) {
        constant_along.reset(axis->index);
      }
    }
    define(&SymbolTable::define, unknown.name, make_fitted_leaf(index, constant_along));
  }
  for (const auto& [name, formula] : equations.named) {
    symbols.define(name, formula);
  }
  return symbols;
}

Expr substitute_constraints(const Equations& equations, const Expr& formula) {
  return substitute(formula, [&](const Expr& leaf) {
    if (leaf->operation != Operation::unknown) {
      return leaf;
    }
    const std::optional<Expr>& form = equations.unknowns[leaf->index].form;
    return form ? differentiate_smooth(*form, get_derivative(leaf)) : leaf;
  });
}

Expr replace_unknowns_by_coordinates(const Expr& formula, const Domain& domain) {
  return substitute(formula, [&](const Expr& leaf) {
    return leaf->operation == Operation::unknown
               ? make_coordinate_leaf(domain.get_dimension_count() + leaf->index)
               : leaf;
  });
}

Adapters make_constraint_adapters(const std::vector<const Equations*>& problems) {
  const std::size_t unknown_count = problems.front()->unknowns.size();
  std::vector<Expr> outputs;
  bool has_constraint = false;
  for (const Equations* equations : problems) {
    const std::size_t offset = outputs.size();
    const auto to_decoder_variable = [&](const Expr& leaf) {
      if (leaf->operation == Operation::coordinate) {
        return make_unknown_leaf(unknown_count * problems.size() + leaf->index);
      }
      return leaf->operation == Operation::unknown ? make_unknown_leaf(offset + leaf->index) : leaf;
    };
    for (const Equations::Unknown& unknown : equations->unknowns) {
      outputs.push_back(substitute(
          unknown.form.value_or(make_unknown_leaf(outputs.size() - offset)), to_decoder_variable));
      has_constraint = has_constraint || unknown.form;
    }
  }
  if (!has_constraint) {
    return {};
  }
  return {.decoder = make_formula_op(outputs),
          .hold_conditions = true,
          .fitted = make_series_op(*problems.front())};
}

std::vector<Derivative> compute_max_derivative_orders(const Equations& equations) {
  std::vector<Derivative> orders(equations.unknowns.size());
  for (const Expr& leaf : collect_unknowns(equations.conditions.front().residuals)) {
    Derivative& max_orders = orders[leaf->index];
    std::ranges::transform(max_orders, get_derivative(leaf), max_orders.begin(), std::ranges::max);
  }
  return orders;
}

std::vector<std::optional<Derivative>> find_gauge_axes(const Equations& equations) {
  std::vector<std::optional<Derivative>> gauge_axes(equations.solved_unknowns(), Derivative{});
  gauge_axes.resize(equations.unknowns.size());
  for (const Condition& condition : equations.conditions) {
    for (const Expr& residual : condition.residuals) {
      for (const Expr& leaf : collect_unknowns(substitute_constraints(equations, residual))) {
        std::optional<Derivative>& axes = gauge_axes[leaf->index];
        if (is_plain_unknown(leaf)) {
          axes.reset();
        } else if (axes) {
          std::ranges::transform(*axes, get_derivative(leaf), axes->begin(), std::ranges::max);
        }
      }
    }
  }
  return gauge_axes;
}

std::optional<std::size_t> count_face_conditions(const Equations& equations,
                                                 std::size_t face_index) {
  const std::size_t axis = face_index / 2;
  const Coordinate& range = equations.domain.get_coordinates()[axis];
  const double coordinate = face_index % 2 == 0 ? range.low : range.high;
  constexpr std::size_t sample_count = 64;
  Batch face_points;
  Region(equations.domain, {}).sample_points(Random(0), 0, sample_count, face_points);
  std::fill_n(&face_points.inputs[axis * sample_count], sample_count, coordinate);
  const auto count_zeros = [&](const Expr& formula) {
    const auto is_zero = [](double value) { return std::abs(value) < 1e-12; };
    return static_cast<std::size_t>(std::ranges::count_if(evaluate(formula, face_points), is_zero));
  };

  std::size_t condition_count = 0;
  for (const Condition& condition : equations.conditions) {
    const auto faces = equations.domain.find_faces(condition.boundaries);
    const bool is_at_point = condition.point == std::vector{coordinate};
    if (condition.is_integral) {
      continue;
    }
    if (!is_at_point && !std::ranges::contains(faces, face_index, &Domain::Face::index)) {
      continue;
    }
    const std::size_t unselected_count = count_zeros(condition.selector.value_or(1));
    if (unselected_count == 0) {
      condition_count += condition.residuals.size();
    } else if (unselected_count < sample_count) {
      return std::nullopt;
    }
  }
  // A hard constraint fixes one derivative on the face for each order to which the factor of the
  // network's output vanishes there.
  const std::vector<Derivative> orders = compute_max_derivative_orders(equations);
  for (std::size_t unknown = 0; unknown < orders.size(); ++unknown) {
    const Expr output = make_unknown_leaf(unknown);
    Expr factor = substitute(
        differentiate_by_leaf(equations.unknowns[unknown].form.value_or(output), output),
        [](const Expr& leaf) { return leaf->operation == Operation::unknown ? 1 : leaf; });
    for (std::size_t derivative_order = 0; derivative_order < orders[unknown][axis];
         ++derivative_order) {
      if (count_zeros(factor) < sample_count) {
        break;
      }
      ++condition_count;
      factor = differentiate_smooth(factor, axis);
    }
  }
  return condition_count;
}

bool has_solid_along(const Domain& domain, std::size_t axis) {
  return std::ranges::any_of(domain.get_parts(), [axis](const Domain::Part& part) {
    return axis < (part.solid.vertices.empty() ? part.solid.centre.size() : 2);
  });
}

} // namespace strata
