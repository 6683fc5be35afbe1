#pragma once

#include "groups.hpp"

#include <strata/core/field.hpp>

namespace probe {

/// Layers and a field at the same points, which are inputs or else their tokens.
class Subject {
public:
  /// `positions` is that of the stage, if it has one. Throws ParameterError if they do not fit.
  Subject(const strata::Activations& activations, const strata::Field& field,
          const std::optional<std::string>& positions);

  /// One of the activations' layers, at those points.
  strata::Layer view(const strata::Layer& layer) const;
  /// Those of the inputs, for the points.
  Groups spread(const Groups& groups) const;

  strata::Layer values; ///< The field's.
  std::string points;   ///< What they are, for readers.

private:
  std::string positions_;
  std::shared_ptr<const strata::Mask> mask_; ///< The tokens that neither leaves out.
};

} // namespace probe
