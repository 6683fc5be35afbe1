// Detection of repeated inputs, which are one unit in resampling, permutation tests and splits.
#pragma once

#include <strata/core/activations.hpp>

namespace strata {

/// A partition of the inputs. Groups are numbered from 0, in the order of their first inputs.
struct InputGroups {
  std::vector<std::size_t> of_input;
  std::size_t count = 0;
};

/// Groups the inputs that are equal. All `networks` must be sampled at the same inputs. If those
/// are not known, it groups the inputs whose values are equal, up to rounding, in every layer.
InputGroups group_repeated_inputs(std::span<const Activations* const> networks);

} // namespace strata
