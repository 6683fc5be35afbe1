#pragma once

#include <strata/core/activations.hpp>
#include <strata/core/columns.hpp>
#include <strata/core/error.hpp>

namespace strata {

/// The fault of a layer that has too few points for its neurons, or for the measure.
class TooFewPoints : public Error {
public:
  using Error::Error;
};

/// A whole layer: points × neurons. Throws Error, with the position, if a value is not finite.
arma::mat to_matrix(const Layer& layer);
/// The same for some of its points.
arma::mat read_finite(const Layer& layer, std::size_t first, std::size_t count);
/// A layer that holds these points × neurons.
Layer to_layer(Cell name, arma::mat values);
/// The length of each point's vector. Throws Error if the points are all the same.
arma::vec point_norms(const arma::mat& values);
/// As many neurons as points, with the same products of points, for a layer that has more.
arma::mat narrowed(const arma::mat& values);
/// Throws the Error for a layer whose points are all the same.
[[noreturn]] void refuse_constant_layer();

/// A layer less its neurons' means, in chunks of points. A small layer is held in memory, and a
/// large one is read again for each pass, so memory does not grow with the points.
class Centred {
public:
  /// Throws Error if a value is not finite, or if the whole layer is constant.
  explicit Centred(Layer layer);

  std::size_t points() const { return layer_.points; }
  std::size_t neurons() const { return layer_.neurons(); }
  std::size_t chunks() const;
  bool is_held() const { return !held_.empty(); }
  std::shared_ptr<const Columns<double>> chunk(std::size_t index) const;

  arma::mat matrix() const;
  /// (This × mixture)ᵀ × (this × mixture). An empty mixture leaves the neurons as they are.
  arma::mat gram(const arma::mat& mixture = {}) const;

  /// This × thisᵀ: points × points.
  arma::mat point_products() const;
  /// At most as many neurons as points, with the same products of points. That leaves unchanged
  /// whatever a rotation of the neurons does.
  Centred narrowed() const;

  arma::vec means;
  arma::vec spreads; ///< Each neuron's norm after centring.

private:
  Columns<double> read(std::size_t index) const;

  Layer layer_;
  arma::vec origin_, offsets_; ///< The mean is the first point and the rest, for precision.
  std::vector<std::shared_ptr<Columns<double>>> held_;
};

/// Points × points. Those that differ only by rounding are 0 apart.
arma::mat squared_distances(const Centred& layer);
/// Those below the diagonal, row by row: (1, 0), (2, 0), (2, 1) and so on.
arma::vec squared_distances_below(const Centred& layer);

/// U, the singular values in falling order, and V, of a thin decomposition.
std::tuple<arma::mat, arma::vec, arma::mat> singular_triplets(const arma::mat& matrix);
/// The same from the eigenvectors of MᵀM, at half the cost, unless the matrix is too
/// ill-conditioned.
std::tuple<arma::mat, arma::vec, arma::mat> quick_singular_triplets(const arma::mat& matrix);
/// UVᵀ: the rotation that best lays A on B, given AᵀB. It leaves out directions that they do not
/// share.
arma::mat best_rotation(const arma::mat& products);
/// In falling order. They come from the eigenvalues of MᵀM if their sum then errs by less than the
/// share `tolerance`.
arma::vec singular_values(const arma::mat& matrix, double tolerance);

/// A centred layer times a mixture of its neurons, or times a number, with products taken in `T`.
template <class T> class Projected {
public:
  Projected(const Centred& layer, arma::mat mixture);
  Projected(const Centred& layer, double factor);
  /// These points × neurons as they are, without centring.
  explicit Projected(const arma::mat& values);
  /// Each neuron at norm 1, without those that are constant.
  static Projected standardised(const Centred& layer);

  std::size_t points() const { return points_; }
  /// Thisᵀ × `other`.
  arma::mat products(const Projected& other) const;
  /// This × `mixture`, whole. An empty mixture leaves it as it is.
  arma::mat times(const arma::mat& mixture) const;
  /// With its points in this order. Empty if it is too large to be held.
  std::optional<Projected> permuted(const std::vector<std::size_t>& order) const;

  /// Keeps a wide layer in float, which halves the time of its products. They then err by about
  /// 1e-7, which averages out over so many directions. One whose `epsilon` shows that it had no
  /// more digits than that need be less wide. Its values must be near 1 in size.
  void round_if_wide(double epsilon);
  /// The relative error that is worth allowing in what is made of its products with `other`.
  double tolerance(const Projected& other) const;

private:
  Projected(const Centred& layer, std::size_t chunks, arma::vec factors);
  void hold_if_small();
  std::shared_ptr<const Columns<T>> chunk(std::size_t index) const;

  std::optional<Centred> layer_;
  arma::mat mixture_;
  double factor_ = 1;
  arma::vec factors_; ///< Or one for each neuron. Those at 0 are left out.
  std::size_t points_, chunks_;
  std::vector<std::shared_ptr<const Columns<T>>> held_;
  std::vector<std::shared_ptr<const Columns<float>>> rounded_; ///< In place of `held_`.
};

/// Orthogonal directions that span a centred layer.
template <class T> struct Whitened {
  Projected<T> directions;
  arma::vec lengths;    ///< 1, or less under a soft cut.
  std::size_t rank = 0; ///< How many of them are more than rounding noise.
  arma::mat loadings;   ///< From `whiten_span`: directionsᵀ × the centred neurons.
};

/// The layer's whole span, less its rounding noise.
Whitened<double> whiten_span(const Layer& layer);
/// The same after `round_if_wide`.
Whitened<double> whiten_span_quickly(const Layer& layer);
/// The fewest leading directions that hold the share `keep` of the variance.
Whitened<float> whiten_leading(const Layer& layer, double keep);
/// Every direction, of variance λ, scaled by √(λ / (λ + ε)), where ε is `ridge` times the largest
/// variance of a neuron.
Whitened<float> whiten_softly(const Layer& layer, double ridge);
/// The same, where ε is `ridge` times the whole layer's variance.
Whitened<double> whiten_with_ridge(const Layer& layer, double ridge);

/// A matrix X's span: X × mixture is orthonormal, and its products with X are the loadings.
struct Span {
  arma::mat mixture, loadings;
  bool is_well_conditioned = true; ///< If so, XᵀY may be taken first and mixed afterwards.
};

/// `gram(M)` is (XM)ᵀ(XM), or XᵀX for an empty M. With X's columns divided by `norms`, directions
/// whose singular value is at most `noise` are left out.
Span span_of(const std::function<arma::mat(const arma::mat&)>& gram, const arma::vec& norms,
             double noise);

/// Throws TooFewPoints if there are so few points that noise would correlate perfectly.
void require_enough_points(std::size_t rank_a, std::size_t rank_b, std::size_t points);
/// The canonical correlations, in falling order. It checks that there are enough points.
template <class T> arma::vec correlations(const Whitened<T>& a, const Whitened<T>& b);

} // namespace strata
