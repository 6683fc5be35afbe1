// Bounded-variable least squares (Stark and Parker, Computational Statistics 10, 1995), a primal
// active set method: the iterate stays feasible, and its cost never increases.
#include <strata/core/assert.hpp>
#include <strata/numerics/ridge_qr.hpp>

namespace strata {
namespace {

/// Moves `solution` towards `target` as far as the bounds allow. Returns the index of the variable
/// whose bound stopped it, or nothing if it reached `target`. Only `free_indices` may differ.
std::optional<std::size_t> move_within_bounds(arma::vec& solution, const arma::vec& target,
                                              const arma::uvec& free_indices,
                                              const arma::vec& lower_bounds,
                                              const arma::vec& upper_bounds) {
  const arma::vec clamped = arma::min(arma::max(target, lower_bounds), upper_bounds);
  std::optional<std::size_t> blocking_index;
  double min_fraction = HUGE_VAL;
  for (const std::size_t index : free_indices) {
    if (target[index] < lower_bounds[index] || target[index] > upper_bounds[index]) {
      const double fraction =
          (clamped[index] - solution[index]) / (target[index] - solution[index]);
      if (fraction < min_fraction) {
        min_fraction = fraction;
        blocking_index = index;
      }
    }
  }
  if (!blocking_index) {
    solution = target;
    return std::nullopt;
  }
  // A bound that rounding has put just beyond 0 gives a fraction outside [0, 1].
  solution += std::clamp(min_fraction, 0.0, 1.0) * (target - solution);
  solution[*blocking_index] = clamped[*blocking_index];
  return blocking_index;
}

} // namespace

arma::vec solve_bounded_ridge(const arma::mat& matrix, const arma::vec& rhs,
                              const arma::vec& lower_bounds, const arma::vec& upper_bounds,
                              double ridge) {
  STRATA_ASSERT(lower_bounds.size() == upper_bounds.size());
  arma::vec solution(lower_bounds.size());
  const arma::uvec is_variable = lower_bounds < upper_bounds;
  arma::uvec is_free = is_variable;
  arma::uvec can_release = is_variable;
  double min_cost = HUGE_VAL;
  while (!solution.empty()) {
    if (const arma::uvec free_indices = arma::find(is_free); !free_indices.empty()) {
      arma::vec target = solution;
      target.elem(free_indices).zeros();
      target.elem(free_indices) =
          solve_ridge(matrix.cols(free_indices), rhs - matrix * target, ridge);
      if (const auto blocking_index =
              move_within_bounds(solution, target, free_indices, lower_bounds, upper_bounds)) {
        is_free[*blocking_index] = 0;
        continue;
      }
    }
    // A variable is released again only after the cost has decreased, so rounding cannot cycle.
    const arma::vec residuals = rhs - matrix * solution;
    const double cost =
        arma::dot(residuals, residuals) + ridge * ridge * arma::dot(solution, solution);
    if (cost < min_cost) {
      min_cost = cost;
      can_release = is_variable;
    }
    const arma::vec descent = matrix.t() * residuals - ridge * ridge * solution;
    const arma::uvec releasable = arma::find(can_release && is_free == 0 &&
                                                 ((solution <= lower_bounds && descent > 0) ||
                                                  (solution >= upper_bounds && descent < 0)),
                                             1);
    if (releasable.empty()) {
      break;
    }
    is_free[releasable[0]] = 1;
    can_release[releasable[0]] = 0;
  }
  return solution;
}

} // namespace strata
