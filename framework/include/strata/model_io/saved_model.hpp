#pragma once

#include <strata/io/arrays.hpp>
#include <strata/networks/model.hpp>
#include <strata/pde/domain.hpp>

namespace strata {

/// All that a model's file holds besides the weights.
struct SavedModel {
  Blueprint blueprint;
  Adapters adapters;
  std::vector<Coordinate> coordinates;
  std::vector<std::string> outputs;
  std::vector<Labels> members;        ///< See `Model::members`.
  std::uint64_t problem_identity = 0; ///< Of the problem that it was trained on.
  /// The names of the ops that have weights, in order. Each is the prefix of its tensors' names.
  std::vector<std::string> block_names;
  std::vector<std::string> frozen_block_names; ///< The blocks that training leaves unchanged.
  bool is_piecewise = false;                   ///< See `Model::is_in_pieces`.
  /// Formats 1 and 2 hold only its box and its periodic coordinates. Empty if it is unknown.
  std::optional<Domain> domain;
  std::optional<Shape> input; ///< Of a data set's model, from format 3 on.
  Preprocessing preprocessing;
  bool has_status = false;      ///< Whether the model was verified before it was saved.
  std::optional<Caveat> caveat; ///< Its `hint` is empty.
};

/// Reads the description in the metadata of `file`. Returns nothing if strata did not write the
/// file. A `blueprint` that is not null replaces the file's own, which must have the same ops.
/// Throws Error if the description is corrupt or of a later format.
std::optional<SavedModel> read_saved_model(const ArrayFile& file, const Blueprint* blueprint);

} // namespace strata
