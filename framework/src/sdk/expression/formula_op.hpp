#pragma once

#include <strata/expression/expression.hpp>
#include <strata/networks/op.hpp>

namespace strata {

/// Returns a network op with one output for each of `formulas`. In them, unknown j stands for row j
/// of the op's concatenated inputs.
std::shared_ptr<const Op> make_formula_op(std::vector<Expr> formulas);

} // namespace strata
