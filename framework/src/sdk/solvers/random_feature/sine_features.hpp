#pragma once

#include "sdk/pde/box.hpp"

namespace strata::random_feature {

/// The hidden layer of all subdomains: features sin(ω·ξ + π/4) of the local coordinates ξ.
///
/// Each component of ω is an entry of one list of frequencies. There is a feature for each choice
/// whose indices add up to at most the list's last index, the degree. The list is 0, Δ, −Δ, 2Δ and
/// so on, with Δ far under what would make the features periodic in the box. They approximate a
/// smooth function about as well as polynomials of that degree do, and a wave somewhat better.
class SineFeatures {
public:
  /// The features, and their derivatives with respect to the phase, as points × features.
  struct Values {
    arma::mat sines, cosines;
  };

  SineFeatures(std::size_t dimension_count, std::vector<double> frequencies);
  /// Returns the most widely spaced list of frequencies of this `degree` with which the features
  /// still approximate a slowly varying function to about `error_floor`.
  static std::vector<double> choose_frequencies(std::size_t degree, double error_floor);
  /// Returns the number of features of `degree` in `dimension_count` coordinates.
  static std::size_t count_features(std::size_t dimension_count, std::size_t degree);

  std::size_t get_dimension_count() const { return dimension_count_; }
  std::size_t get_degree() const { return frequencies_.size() - 1; }
  /// Returns the number of features.
  std::size_t size() const { return wave_vectors_.n_rows; }
  const std::vector<double>& get_frequencies() const { return frequencies_; }

  /// Returns the features at `local_positions`, which is points × coordinates.
  Values evaluate(const arma::mat& local_positions) const;
  /// Returns `values.sines` if the total order of `derivative` is even, and otherwise
  /// `values.cosines`. Up to one factor per column, that matrix is `derivative` of the features.
  static const arma::mat& select_sines_or_cosines(const Values& values,
                                                  const Derivative& derivative);
  /// Returns the factor of each column of `select_sines_or_cosines` that gives `derivative` of the
  /// features with respect to the global coordinates in `box`.
  arma::vec compute_derivative_factors(const Derivative& derivative, const Box& box) const;
  /// Returns the weight with which feature 0, which is constant, equals `value`.
  static double compute_constant_weight(double value);

private:
  /// A feature's ω is that of an earlier feature, with the 0 at `axis` replaced by a frequency.
  struct Recurrence {
    std::size_t parent_index, axis, frequency_index;
  };

  /// Appends the features that extend feature `parent_index` along `axis` and later axes, with
  /// frequency indices that add up to at most `remaining_degree`.
  void add_features(std::size_t axis, std::size_t remaining_degree, std::size_t parent_index);

  std::size_t dimension_count_;
  std::vector<double> frequencies_;
  std::vector<Recurrence> recurrences_;
  arma::mat wave_vectors_; ///< Each feature's ω, as a row.
};

} // namespace strata::random_feature
