// Reads padding masks, and detects padding, for arrays of tokens.
#pragma once

#include <strata/io/arrays.hpp>

namespace strata {

/// Returns the mask of `layer` from `array`, which has 1 at each real token and 0 at padding.
/// Throws Error if `array` has another shape or other values, or masks all tokens of an input. A
/// square array is read in the orientation in which each sequence is contiguous, and is an error if
/// that is ambiguous. With a third dimension of size 1 it is always inputs × tokens.
std::shared_ptr<const Mask> read_mask(const StoredArray& array, const Layer& layer);

/// Returns whether a sequence of `layer` starts or ends with repeats of a vector that occurs in no
/// sequence's interior. It reads at most 64 sequences.
bool is_likely_padded(const Layer& layer);

} // namespace strata
