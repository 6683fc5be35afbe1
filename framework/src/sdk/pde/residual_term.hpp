#pragma once

#include "sdk/pde/region.hpp"

namespace strata {

/// Returns the loss term of a physics-informed network for `residuals` on `region`: the weight of
/// the region's condition times the mean, over the region, of the sum of the squared residuals. For
/// an integral condition it is the weight times the square of the residual's mean.
std::shared_ptr<const Term> make_residual_term(const Region& region,
                                               const std::vector<Expr>& residuals);

/// Returns the error for a residual of `region` that is not finite at `point_index` of `batch`.
UndefinedLoss make_undefined_loss_error(const Region& region, std::size_t residual_index,
                                        const Batch& batch, std::size_t point_index);

} // namespace strata
