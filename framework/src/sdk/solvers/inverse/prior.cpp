#include "sdk/solvers/inverse/prior.hpp"

#include "sdk/pde/guess.hpp"
#include "sdk/pde/sobol.hpp"

#include <strata/core/assert.hpp>
#include <strata/numerics/ridge_qr.hpp>

namespace strata::inverse {
namespace {

/// Returns the standard deviation of the term with the multi-index `degrees`, relative to a term of
/// the same total degree in one coordinate, in an isotropic field. The variance is proportional to
/// the multinomial coefficient, and Chebyshev's T₀ counts half.
double compute_isotropy_factor(const Derivative& degrees) {
  double factor = std::sqrt(std::tgamma(order(degrees) + 1)) / 2;
  for (const std::uint8_t degree : degrees) {
    if (degree > 0) {
      factor *= 2 / std::sqrt(std::tgamma(degree + 1));
    }
  }
  return factor;
}

/// Returns the reciprocal standard deviation of each coefficient of `expansion` for the
/// hyperparameters `amplitude` and `decay`. The constant term has the vague prior.
arma::vec compute_inverse_deviations(const FittedSeries::Expansion& expansion, double amplitude,
                                     double decay) {
  arma::vec inverse_deviations(expansion.terms.size(),
                               arma::fill::value(1 / prior_options.vague_deviation));
  for (std::size_t term = 1; term < inverse_deviations.size(); ++term) {
    const Derivative& degrees = expansion.terms[term];
    const double deviation =
        amplitude * std::pow(decay, order(degrees)) * compute_isotropy_factor(degrees);
    inverse_deviations[term] = FittedSeries::compute_term_weight(degrees) /
                               std::max(deviation, prior_options.min_deviation);
  }
  return inverse_deviations;
}

/// The linear Gaussian model `data` = `design` · c + standard normal noise, where the entries of c
/// are independent, with mean 0 and the standard deviations 1 / `inverse_deviations`.
struct GaussianModel {
  /// Whitens `reduced` and the prior's `weights` by `row_noise`. `offsets` are the coefficients at
  /// which `reduced` is linearized, minus their prior mean.
  GaussianModel(const ReducedProblem& reduced, const arma::vec& offsets, const arma::vec& weights,
                double row_noise)
      : design(reduced.r_factor / row_noise), data(reduced.rhs / row_noise + design * offsets),
        inverse_deviations(
            arma::clamp(weights / row_noise, 1 / prior_options.vague_deviation, HUGE_VAL)) {}

  arma::mat design;
  arma::vec data, inverse_deviations;
};

/// A `GaussianModel` evaluated for one choice of a field's hyperparameters.
struct SmoothnessCandidate {
  const arma::vec& inverse_deviations;
  const RidgeQr& qr;          ///< Factorizes the design with those as ridges.
  const arma::vec& residuals; ///< The data's rotated residuals in that factorization.
  double deviance;            ///< −2 log of the marginal likelihood, up to a constant.
};

/// Calls `visit` for each point of the grid of hyperparameters of the field `expansion`. The other
/// coefficients keep their prior in `model`.
void scan_smoothness(const GaussianModel& model, const FittedSeries::Expansion& expansion,
                     const std::function<void(const SmoothnessCandidate&)>& visit) {
  arma::vec ridges = model.inverse_deviations;
  for (const double amplitude : prior_options.amplitudes) {
    for (const double decay : prior_options.decays) {
      ridges(expansion.get_span()) = compute_inverse_deviations(expansion, amplitude, decay);
      RidgeQr qr(model.design);
      qr.factorize(ridges);
      const arma::vec residuals = qr.compute_rotated_residuals(model.data);
      // With A the design and D the ridges: the minimum cost, plus log(det(AᵀA + D²) / det(D²)).
      const double deviance =
          arma::accu(arma::square(residuals)) +
          2 * arma::accu(arma::log(arma::abs(qr.get_r_factor().diag()) / ridges));
      visit({.inverse_deviations = ridges, .qr = qr, .residuals = residuals, .deviance = deviance});
    }
  }
}

/// Returns the coefficients in `expansion` of a unit step across each of its axes, and of a unit
/// spike, at quasi-random positions in the domain of `series`. There is a column for each shape.
arma::mat project_discontinuities(const FittedSeries& series,
                                  const FittedSeries::Expansion& expansion) {
  const std::size_t position_count = prior_options.shape_position_count;
  const std::size_t sample_count = prior_options.samples_per_term * expansion.terms.size();
  const Box box = make_bounding_box(series.domain);
  arma::mat samples(sample_count, box.dimension_count);
  for (std::size_t axis = 0; axis < box.dimension_count; ++axis) {
    generate_sobol(Random(0), axis, 0, sample_count, samples.colptr(axis));
  }
  const arma::mat centers = 2 * samples.head_rows(position_count) - 1;
  samples = arma::cos(pi * samples); // Chebyshev's density keeps the projection well conditioned.
  const double spike_width = 1 / static_cast<double>(expansion.basis.degree);
  arma::mat shapes;
  for (std::size_t position = 0; position < position_count; ++position) {
    arma::vec squared_distances(sample_count);
    for (const std::size_t axis : expansion.basis.axes) {
      const arma::vec offsets = samples.col(axis) - centers(position, axis);
      shapes.insert_cols(shapes.n_cols, arma::sign(offsets) / 2);
      squared_distances += arma::square(offsets / spike_width);
    }
    shapes.insert_cols(shapes.n_cols, arma::exp(-squared_distances));
  }
  return solve_ridge(series.evaluate_basis(expansion, box.to_global(samples), {}), shapes,
                     prior_options.projection_ridge);
}

} // namespace

Interval get_bounds(const Equations::Unknown& unknown) {
  STRATA_ASSERT(unknown.guess.has_value());
  return {unknown.guess->low.value_or(-HUGE_VAL), unknown.guess->high.value_or(HUGE_VAL)};
}

Prior::Prior(const EquationSystem& system)
    : series(std::make_shared<FittedSeries>(system.equations)),
      weights_(series->get_coefficient_count()), mean_(weights_.size()),
      lower_bounds_(weights_.size(), arma::fill::value(-HUGE_VAL)), upper_bounds_(-lower_bounds_) {
  for (std::size_t i = 0; i < series->expansions.size(); ++i) {
    const Equations::Unknown& unknown = system.equations.unknowns[system.get_unknown_count() + i];
    if (unknown.is_constant()) {
      const Guess& guess = *unknown.guess;
      const Interval bounds = get_bounds(unknown);
      const std::size_t offset = series->expansions[i].offset;
      lower_bounds_[offset] = (bounds.low - guess.value) / get_magnitude(guess);
      upper_bounds_[offset] = (bounds.high - guess.value) / get_magnitude(guess);
    }
  }
}

// The fields are optimized one after another, each with the earlier ones at their optimum.
void Prior::choose_smoothness(const ReducedProblem& reduced, const arma::vec& coefficients,
                              double row_noise) {
  GaussianModel model(reduced, coefficients - mean_, weights_, row_noise);
  for (const FittedSeries::Expansion& expansion : series->expansions) {
    if (expansion.basis.axes.empty()) {
      continue;
    }
    double min_deviance = HUGE_VAL;
    arma::vec optimum = model.inverse_deviations;
    scan_smoothness(model, expansion, [&](const SmoothnessCandidate& candidate) {
      if (candidate.deviance < min_deviance) {
        min_deviance = candidate.deviance;
        optimum = candidate.inverse_deviations;
      }
    });
    model.inverse_deviations = optimum;
    weights_(expansion.get_span()) =
        row_noise * optimum(expansion.get_span()) / prior_options.undersmoothing_factor;
  }
}

// A shape h with a normal height of standard deviation τ changes the deviance of the data y by
// log(1 + aτ²) − b² / (a + 1/τ²), where a = hᵀC⁻¹h, b = hᵀC⁻¹y, and C is the covariance of y under
// the smooth prior. Those are the inner products of the rotated residuals of h and y.
bool Prior::has_discontinuity(const FittedSeries::Expansion& expansion,
                              const ReducedProblem& reduced, const arma::vec& coefficients,
                              double row_noise) const {
  const GaussianModel model(reduced, coefficients - mean_, weights_, row_noise);
  const arma::mat shapes =
      model.design.cols(expansion.get_span()) * project_discontinuities(*series, expansion);
  const double height_variance = prior_options.height_deviation * prior_options.height_deviation;
  double min_smooth_deviance = HUGE_VAL;
  double min_discontinuous_deviance = HUGE_VAL;
  scan_smoothness(model, expansion, [&](const SmoothnessCandidate& candidate) {
    min_smooth_deviance = std::min(min_smooth_deviance, candidate.deviance);
    const arma::mat shape_residuals = candidate.qr.compute_rotated_residuals(shapes);
    for (std::size_t shape = 0; shape < shapes.n_cols; ++shape) {
      const double precision =
          arma::accu(arma::square(shape_residuals.col(shape))) + 1 / height_variance;
      const double height = arma::dot(shape_residuals.col(shape), candidate.residuals) / precision;
      if (std::abs(height) > prior_options.min_height) {
        const double deviance = candidate.deviance - height * height * precision +
                                std::log(precision * height_variance);
        min_discontinuous_deviance = std::min(min_discontinuous_deviance, deviance);
      }
    }
  });
  return min_discontinuous_deviance < min_smooth_deviance - prior_options.min_deviance_decrease;
}

arma::vec Prior::compute_step(const ReducedProblem& reduced, const arma::vec& coefficients,
                              double ridge) const {
  return solve_bounded_ridge(arma::join_cols(reduced.r_factor, arma::diagmat(weights_)),
                             arma::join_cols(reduced.rhs, -compute_residuals(coefficients)),
                             lower_bounds_ - coefficients, upper_bounds_ - coefficients, ridge);
}

arma::mat Prior::compute_covariance_factor(const ReducedProblem& reduced,
                                           const arma::vec& coefficients, double row_noise) const {
  STRATA_ASSERT(coefficients.size() == weights_.size());
  if (coefficients.empty()) {
    return {};
  }
  const arma::vec min_weights =
      row_noise / prior_options.vague_deviation / (1 + arma::abs(coefficients));
  RidgeQr qr(reduced.r_factor);
  qr.factorize(arma::max(weights_, min_weights));
  return arma::solve(arma::trimatu(qr.get_r_factor()),
                     arma::eye(coefficients.size(), coefficients.size()), arma::solve_opts::fast);
}

double Prior::compute_degrees_of_freedom(const ReducedProblem& reduced,
                                         const arma::vec& coefficients, double row_noise) const {
  return arma::accu(
      arma::square(reduced.r_factor * compute_covariance_factor(reduced, coefficients, row_noise)));
}

} // namespace strata::inverse
