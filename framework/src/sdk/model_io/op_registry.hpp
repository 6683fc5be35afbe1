#pragma once

#include "sdk/model_io/model_format.hpp"

#include <strata/model_io/saved_model.hpp>

namespace strata::model_io {

/// A node of a saved network, with what its op may need to know of the rest.
struct SavedNode {
  const ParsedJson& description; ///< What `Op::description` gave, with the node's `size`.
  const SavedModel& model;       ///< Its coordinates and outputs have been read.
  bool is_output = false;        ///< Whether the problem decides its size.
};

/// Rebuilds the op of `node` by the reader that is registered for its `type`. Throws Error if there
/// is none, as for a plugin's own op, or if the description is corrupt.
std::shared_ptr<const Op> read_op(const SavedNode& node);

} // namespace strata::model_io
