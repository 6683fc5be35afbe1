#pragma once

#include "groups.hpp"

#include <strata/similarity/algebra.hpp>

namespace probe {

enum Split { train, validation, test };

/// A field's inputs, whose groups are dealt at random into training, validation and test: three,
/// one and one in five.
class Targets {
public:
  /// There must be at least five groups. Throws Error if the field is constant or not finite.
  Targets(const strata::Layer& field, const Groups& groups, bool centres);

  bool centres;
  arma::rowvec mean; ///< Over the training inputs, or 0.
  std::array<arma::uvec, 3> inputs;
  std::array<strata::Columns<double>, 3> values; ///< Less the mean.
  std::array<double, 3> squares{};
  double test_variation = 0; ///< What R² is a share of: about the test inputs' own mean.
};

/// f(x, z) ≈ (Φ(x) − `mean`) · `weights`(·, z) + the field's mean.
struct Fit {
  arma::rowvec mean;
  arma::mat weights;
  double penalty = 0, r2 = 0, r2_shuffled = 0;

  arma::mat embedding; ///< A row for each z: whitened Ψ, along the basis functions.
  arma::mat basis;     ///< A column for each basis function, of norm 1.
  arma::vec shares;    ///< The spectrum, as shares of its sum.
  arma::vec partial_r2;
};

/// Ridge regression with one penalty, chosen on the validation inputs. R² is on the test inputs.
Fit fit(const arma::mat& activations, const Targets& targets, std::size_t penalties,
        bool with_shuffled);

} // namespace probe
