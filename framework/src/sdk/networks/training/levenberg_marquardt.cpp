#include <strata/core/parallel.hpp>
#include <strata/networks/adam.hpp>
#include <strata/networks/levenberg_marquardt.hpp>
#include <strata/numerics/cholesky.hpp>

#include <fmt/format.h>

namespace strata {
namespace {

constexpr std::size_t block_size = Columns<double>::block_size;
/// The blocks are shared among this many evaluators, which idle cores can take.
constexpr std::size_t workers = 8;
constexpr double most_jacobian_entries = 2.5e8;

constexpr double first_damping = 1e-3;
constexpr double least_damping = 1e-18;
constexpr double most_damping = 1e8;
constexpr double raise_after_rejection = 2.5;
constexpr double cut_after_acceptance = 3;
constexpr int most_rejections = 30;
/// The share of a step over which the residuals' second derivative is differenced.
constexpr double probe_length = 0.1;

} // namespace

void warm_up(Objective<double>& objective, std::size_t steps, std::vector<double>& weights) {
  constexpr double rate = 5e-3;
  std::vector<double> gradient(weights.size());
  AdamMoments<double> moments(weights.size());
  for (std::size_t step = 0; step < steps; ++step) {
    objective.draw(step);
    objective.evaluate(weights, gradient);
    moments.update(weights.data(), gradient.data(), rate);
  }
}

LevenbergMarquardt::LevenbergMarquardt(Objective<double>& objective)
    : objective_(objective), scales_(arma::ones(objective.model.parameters.free_size())),
      damping_(first_damping) {
  while (evaluators_.size() < workers) {
    evaluators_.emplace_back(objective.model.architecture);
  }
}

Estimate LevenbergMarquardt::step_estimate(const Model& model, BatchSizes sizes) {
  double rows = 0;
  for (const auto& term : model.problem->terms) {
    if (term->residuals == 0 || model.architecture->mixes_points()) {
      throw ParameterError("problem",
                           Error(ErrorCode::type_mismatch,
                                 "Gauss–Newton needs a sum of squares, point by point. Use "
                                 "`train.adam` or `train.lbfgs`."));
    }
    rows += static_cast<double>(term->residuals * sizes.of(*term));
  }
  const auto weights = static_cast<double>(model.parameters.free_size());
  if (rows * weights > most_jacobian_entries) {
    throw ParameterError("network",
                         Error(ErrorCode::limit_exceeded,
                               fmt::format("A Jacobian of {} residuals × {} weights is over "
                                           "the limit of {:.3g} entries. Use a narrower "
                                           "network, fewer points, or `train.lbfgs`.",
                                           rows, weights, most_jacobian_entries)));
  }
  constexpr double flops_a_second = 7e10;
  const double side = std::min(rows, weights);
  const double copies_of_jacobian = weights > rows ? 3 : 1;
  return {.seconds = (rows * weights + side * side) * side / flops_a_second,
          .bytes = sizeof(double) * (copies_of_jacobian * rows * weights + 3 * side * side)};
}

// The padding leaves rows of zeros, which change no solution.
void LevenbergMarquardt::lay_out_rows() {
  std::size_t next_row = 0;
  for (std::size_t term = 0; term < objective_.terms.size(); ++term) {
    const std::size_t points = objective_.batches[term].points;
    for (std::size_t residual = 0; residual < objective_.terms[term]->residuals; ++residual) {
      for (std::size_t first = 0; first < points;) {
        const std::size_t count = std::min(block_size - next_row % block_size, points - first);
        rows_.push_back(
            {.term = term, .residual = residual, .points = {first, count}, .first_row = next_row});
        first += count;
        next_row += padded(count);
      }
    }
  }
  jacobian_ = {next_row, objective_.model.parameters.free_size()};
}

arma::vec LevenbergMarquardt::residuals(const arma::vec& weights, bool with_jacobian) {
  const auto all = objective_.all_weights({weights.memptr(), weights.size()});
  arma::vec values(jacobian_.points());
  parallel_for(workers, [&](std::size_t worker) {
    for (std::size_t i = worker; i < rows_.size(); i += workers) {
      const auto& [term, residual, points, first_row] = rows_[i];
      Tile<double> block;
      if (with_jacobian) {
        block = jacobian_.block(first_row / block_size);
        block.data += first_row % block_size;
      }
      evaluators_[worker].residuals(*objective_.terms[term], objective_.batches[term], points,
                                    residual, all, {&values[first_row], points.count}, block,
                                    &objective_.places());
    }
  });
  return values;
}

void LevenbergMarquardt::scale_jacobian() {
  for (const arma::uword weight : arma::uvec(arma::find(scales_ != 1))) {
    for (std::size_t block = 0; block < jacobian_.blocks(); ++block) {
      arma::vec(jacobian_.block(block).at(weight), block_size, false, true) *= scales_[weight];
    }
  }
}

void LevenbergMarquardt::multiply_jacobian() {
  if (jacobian_.size() <= jacobian_.points()) {
    gram_ = jacobian_.products(jacobian_);
  } else {
    const Columns<double> transposed(jacobian_.matrix().t());
    gram_ = transposed.products(transposed);
  }
}

// (JᵀJ + λ)⁻¹Jᵀ = Jᵀ(JJᵀ + λ)⁻¹.
arma::vec LevenbergMarquardt::solve(const arma::vec& right) const {
  if (gram_.n_rows == jacobian_.size()) {
    return -scales_ % solve_cholesky(factor_, jacobian_.products(right));
  }
  return -scales_ % jacobian_.products(solve_cholesky(factor_, right));
}

std::optional<std::pair<arma::vec, double>>
LevenbergMarquardt::try_step(const arma::vec& weights, const arma::vec& at_start) {
  factor_ = gram_;
  factor_.diag() += damping_;
  if (!factorize_cholesky(factor_)) {
    return std::nullopt;
  }
  try {
    const arma::vec velocity = solve(at_start);
    const arma::vec bend = (residuals(weights + probe_length * velocity) - 2 * at_start +
                            residuals(weights - probe_length * velocity)) /
                           (probe_length * probe_length);
    const arma::vec moved = weights + velocity + solve(bend) / 2;
    return std::pair(moved, arma::accu(arma::square(residuals(moved))));
  } catch (const UndefinedLoss&) {
    return std::nullopt;
  }
}

LevenbergMarquardt::Step LevenbergMarquardt::advance(std::vector<double>& weights) {
  if (rows_.empty()) {
    lay_out_rows();
  }
  const arma::vec start(weights);
  const arma::vec at_start = residuals(start, true);
  scale_jacobian();
  multiply_jacobian();
  const double loss = arma::dot(at_start, at_start);
  for (int rejections = 0; rejections < most_rejections; ++rejections) {
    const auto trial = try_step(start, at_start);
    if (trial && trial->second < loss) {
      weights.assign(trial->first.begin(), trial->first.end());
      damping_ = std::max(damping_ / cut_after_acceptance, least_damping);
      return {.loss_before = loss, .loss = trial->second, .is_accepted = true};
    }
    damping_ = std::min(damping_ * raise_after_rejection, most_damping);
  }
  return {.loss_before = loss, .loss = loss};
}

} // namespace strata
