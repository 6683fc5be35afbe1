#pragma once

#include <strata/core/columns.hpp>
#include <strata/networks/objective.hpp>

namespace strata {

/// Levenberg and Marquardt's method on an objective's current points, with Transtrum and Sethna's
/// geodesic acceleration: the step bends with the residuals' second derivative along it, and so
/// follows a narrow valley much further. Every term must be a sum of squares.
class LevenbergMarquardt {
public:
  struct Step {
    double loss_before = 0, loss = 0;
    bool is_accepted = false; ///< If not, no damping lowered the loss, and the weights stay.
  };

  explicit LevenbergMarquardt(Objective<double>& objective);

  /// Moves the free weights by one step.
  Step advance(std::vector<double>& weights);
  /// How far each free weight may be expected to move, if not alike. Damping holds it back less.
  void set_scales(const std::vector<double>& scales) { scales_ = scales; }
  void carry(Snapshot& snapshot) { snapshot.carry(damping_); }

  /// Throws ParameterError unless it can train the model on this many points. Else returns what a
  /// step takes.
  static Estimate step_estimate(const Model& model, BatchSizes sizes);

private:
  /// Rows of the Jacobian J that lie in one of its blocks.
  struct Rows {
    std::size_t term, residual;
    PointRange points;
    std::size_t first_row;
  };

  void lay_out_rows();
  arma::vec residuals(const arma::vec& weights, bool with_jacobian = false);
  /// Makes J's Gram matrix, on whichever side is smaller.
  void multiply_jacobian();
  void scale_jacobian();
  /// The change that minimises |J·change + right|² + damping·|change|².
  arma::vec solve(const arma::vec& right) const;
  /// The weights and the loss after a step at the present damping, unless that cannot be taken.
  std::optional<std::pair<arma::vec, double>> try_step(const arma::vec& weights,
                                                       const arma::vec& at_start);

  Objective<double>& objective_;
  std::vector<Rows> rows_;
  std::vector<Evaluator<double>> evaluators_;
  Columns<double> jacobian_;
  arma::vec scales_; ///< J is in the weights over these.
  arma::mat gram_, factor_;
  double damping_;
};

/// From random weights Levenberg–Marquardt often ends in a poor minimum, so it does better after
/// this: some steps of Adam on few points.
void warm_up(Objective<double>& objective, std::size_t steps, std::vector<double>& weights);
inline constexpr BatchSizes warm_up_sizes{.interior = 128, .boundary = 64};

} // namespace strata
