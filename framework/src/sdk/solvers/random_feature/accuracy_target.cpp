#include "sdk/solvers/random_feature/accuracy_target.hpp"

#include "sdk/solvers/random_feature/mesh.hpp"

namespace strata::random_feature {

Error make_problem_too_large_error() {
  return {ErrorCode::limit_exceeded,
          "The problem has too many unknowns, coordinates or kinks for `train.auto` to take even a "
          "first step. Use `train.soap` or `train.adam`."};
}

double compute_error_floor(double tolerance) {
  return std::clamp(accuracy_options.error_floor_fraction * tolerance,
                    accuracy_options.min_error_floor, accuracy_options.max_error_floor);
}

// A higher degree needs fewer subdomains for many digits, but costs more in many dimensions.
void choose_features(const EquationSystem& system, double tolerance, AccuracyTarget& target) {
  const double digit_count = -std::log10(tolerance);
  const double high_order_increment = system.get_max_order() > 2 ? 2 : 0;
  target.error_floor = compute_error_floor(tolerance);
  const auto set_degrees = [&](double degree, std::size_t enrichment) {
    target.degree = static_cast<std::size_t>(std::lround(degree + high_order_increment));
    target.enriched_degree = target.degree + enrichment;
  };
  const std::size_t dimension_count = system.get_dimension_count();
  if (dimension_count == 1) {
    set_degrees(14, 4);
  } else if (dimension_count == 2) {
    set_degrees(std::clamp(7 + digit_count, 9.0, 15.0), 3);
  } else if (dimension_count == 3) {
    // A time window has few subdomains, whereas a steady problem needs all in memory at once.
    set_degrees(system.time ? std::clamp(4 + digit_count, 8.0, 10.0)
                            : std::clamp(6 + digit_count, 8.0, 11.0),
                2);
  } else if (dimension_count <= mesh_options.max_refined_dimension_count) {
    set_degrees(6, 2);
  } else {
    set_degrees(2, 2);
  }
}

arma::vec get_initial_scales(const EquationSystem& system) {
  arma::vec scales(system.get_unknown_count());
  for (std::size_t index = 0; index < scales.size(); ++index) {
    scales[index] = system.equations.unknowns[index].scale.value_or(Equations::Scale()).spread;
  }
  return scales;
}

} // namespace strata::random_feature
