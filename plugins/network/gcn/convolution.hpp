#pragma once

#include <strata/networks/op.hpp>

#include <memory>

namespace gcn {

/// σ(ÂXW + XW_self + b), with Â = D^-α (A + I) D^-β and D the row sums of A + I. A is symmetric.
struct Convolution {
  std::size_t units = 0;   ///< With 0, as many as the problem has outputs, and no ReLU.
  std::string aggregation; ///< "symmetric", "mean" or "sum". With "none", Â = I.
  bool self_weights = false;
  double dropout = 0;    ///< Of X.
  std::size_t layer = 0; ///< Gives each layer its own dropout.
};

std::shared_ptr<const strata::Op> convolution_op(Convolution convolution);

} // namespace gcn
