#pragma once

#include <strata/networks/op.hpp>

namespace conv {

/// ReLU of a convolution that keeps the image's size. `side` is odd.
std::shared_ptr<const strata::Op> convolution(std::size_t features, std::size_t side,
                                              bool is_circular);
std::shared_ptr<const strata::Op> pooling();

} // namespace conv
