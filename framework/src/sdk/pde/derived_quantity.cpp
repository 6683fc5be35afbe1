#include "sdk/pde/residual_term.hpp"
#include "sdk/pde/structure.hpp"
#include "sdk/pde/table_coverage.hpp"

#include <strata/networks/evaluator.hpp>
#include <strata/pde/derived_quantity.hpp>

namespace strata {

DerivedQuantity::DerivedQuantity(const Model& model, std::string_view text) : model_(model) {
  const Problem& problem = *model.problem;
  if (!problem.equations || !model.members.empty()) {
    throw Error(ErrorCode::type_mismatch, "Formulas need the model of one PDE.");
  }
  const Equations& equations = *problem.equations;
  formula_ = remove_jumps(make_symbol_table(equations).parse_formula(text));
  if (!collect_nodes({&formula_, 1}, Operation::normal).empty()) {
    throw Error(ErrorCode::type_mismatch,
                "A normal derivative has a meaning only on a boundary. Use u_x and the like.");
  }
  term_ = make_residual_term(Region(equations.domain, {}), {formula_});
  model.architecture->require_order(term_->channels.order());
}

std::vector<double> DerivedQuantity::evaluate(const Batch& points,
                                              std::size_t checkpoint_index) const {
  std::vector<double> values(points.points);
  Evaluator<double>(model_.trained_architecture())
      .residuals(*term_, points, {0, points.points}, 0, model_.weights(checkpoint_index), values);
  Batch with_outputs = points;
  with_outputs.inputs.append_range(model_.predict(points, checkpoint_index));
  const std::vector<bool> is_covered =
      compute_coverage_mask(formula_, model_.problem->equations->domain, with_outputs);
  for (std::size_t point = 0; point < values.size(); ++point) {
    // A term divides its residuals by the square root of the number of points.
    values[point] *= is_covered[point] ? std::sqrt(points.points) : NAN;
  }
  return values;
}

} // namespace strata
