// Checks by function: networks that are cut at a layer, and joined again through an affine map.
#pragma once

#include <strata/core/columns.hpp>
#include <strata/networks/model.hpp>

namespace strata {

/// Training inputs of a model's problem, enough to fit a map of any of its layers on.
Batch points_to_fit(const Model& model);

/// A hidden layer at some points. In a convolution every position is a point.
struct LayerSample {
  LayerSample(const Model& model, std::size_t layer, const Batch& batch);

  arma::mat centred; ///< Points × features.
  arma::rowvec means;
};

/// h ↦ (h − from) · matrix + to, with h a row of a layer's features.
struct AffineMap {
  arma::rowvec from;
  arma::mat matrix;
  arma::rowvec to;
};

/// Throws Error unless both have that layer, with as many positions, and the same inputs.
void require_joinable(const Model& front, const Model& back, std::size_t layer);

/// `front` up to a layer, the map, and `back` after that layer. What passes the layer by, as a
/// gated network's first maps do, is `back`'s own.
class Splice {
public:
  Splice(const Input<Model>& front, std::size_t layer, const AffineMap& map,
         const Input<Model>& back);

  /// Returns the joined model, whose problem is that of `back`.
  const Model& get_model() const { return model_; }
  /// Its loss on that problem.
  double loss() const;

private:
  Model model_;
};

} // namespace strata
