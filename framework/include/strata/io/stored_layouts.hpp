// The layout and the mask of each layer, as `strata.capture` stores them in a file of layers.
#pragma once

#include <strata/io/arrays.hpp>

namespace strata {

/// The roles of one array's dimensions, and its mask.
struct StoredLayout {
  std::vector<std::string> roles;       ///< For `StoredArray::make_layer`.
  std::optional<std::string> mask_name; ///< An array of the same file; dimension 0 is inputs.
};

/// Maps the name of a layer's array to its layout.
using StoredLayouts = std::map<std::string, StoredLayout>;

/// Parses the array `strata_layouts`, which holds the bytes of a JSON object, and removes it from
/// `file`. The result is empty if there is no such array. Throws Error if it is malformed.
StoredLayouts extract_stored_layouts(ArrayFile& file);

} // namespace strata
