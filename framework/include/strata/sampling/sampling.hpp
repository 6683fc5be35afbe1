#pragma once

#include <strata/io/csv.hpp>
#include <strata/networks/model.hpp>

namespace strata {

/// The parameters that all `sample.*` plugins share: the model, the points and the checkpoint. The
/// getters throw ParameterError if those are invalid.
class Sampling {
public:
  /// Declares the input `model` and the parameters `grid`, `points`, `first` and `at`.
  void declare(Schema& schema);

  /// Returns the network's inputs, after the model's preprocessing.
  std::shared_ptr<const Points> get_points() const;
  /// Returns the same points without the model's standardisation, so that they are equal for two
  /// models that are sampled at the same raw inputs.
  std::shared_ptr<const Points> get_reference_points() const;
  /// Returns the index of the checkpoint that `at` selects.
  std::size_t get_checkpoint_index() const;
  /// Returns the path of the table `points`, if one is given.
  const std::optional<std::filesystem::path>& get_file() const { return file_; }
  /// Returns the format that the user gave for that table.
  TableFormat get_file_format() const;

  Input<Model> model;

private:
  std::optional<std::size_t> grid_size_;
  std::optional<std::filesystem::path> file_;
  TableKeys table_keys_;
  double training_fraction_ = 1;
  std::optional<std::size_t> max_point_count_;
};

} // namespace strata
