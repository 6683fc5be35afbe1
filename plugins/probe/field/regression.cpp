#include "regression.hpp"

#include <strata/numerics/pca.hpp>

namespace probe {
namespace {

using strata::Columns;

/// The penalties lie between these powers of ten, as shares of the largest variance.
constexpr double least_penalty_power = -12, most_penalty_power = 1;
/// Shares under which a variance, a singular value, or a spread beside its mean is only rounding.
constexpr double least_variance = 1e-13, least_singular_value = 1e-7, least_spread = 1e-9;

/// The sums of products that the squared error of any weights follows from, in the training
/// inputs' principal directions. So one decomposition serves every z and every penalty.
struct Moments {
  arma::vec variances;
  std::array<arma::mat, 3> grams, crosses;

  /// 1 / (variance + penalty) for the best penalty. With weights d ∘ B, the validation error is a
  /// quadratic in d, whose coefficients do not depend on the penalty.
  std::pair<arma::vec, double> best_filter(std::size_t penalties) const {
    const Columns<double> by_column(crosses[train].t());
    const arma::mat quadratic = grams[validation] % by_column.products(by_column);
    const arma::vec linear = arma::sum(crosses[train] % crosses[validation], 1);
    const arma::vec shares = arma::logspace(least_penalty_power, most_penalty_power, penalties);
    arma::vec errors(penalties);
    for (std::size_t i = 0; i < penalties; ++i) {
      const arma::vec filter = 1 / (variances + shares[i] * variances.max());
      errors[i] = arma::dot(filter, quadratic * filter - 2 * linear);
    }
    const double share = shares[errors.index_min()];
    return {1 / (variances + share * variances.max()), share};
  }

  /// How much each column of `weights`, which predicts `cross`'s, takes off the test error.
  arma::rowvec gains(const arma::mat& weights, const arma::mat& cross) const {
    return arma::sum(weights % (2 * cross - grams[test] * weights));
  }
};

/// The directions that the training inputs span, from the Gram matrix on the smaller side.
std::pair<arma::vec, arma::mat> principal(const Columns<double>& inputs) {
  const bool is_wide = inputs.size() > inputs.points();
  const Columns<double> turned = is_wide ? Columns<double>(inputs.matrix().t()) : Columns<double>();
  auto [variances, directions] = strata::compute_principal_components(
      is_wide ? turned.products(turned) : inputs.products(inputs));
  if (!(variances.max() > 0)) {
    throw strata::Error("It is constant over the training inputs.");
  }
  const arma::uvec kept = arma::find(variances > least_variance * variances.max());
  directions = directions.cols(kept);
  return {variances(kept),
          is_wide ? arma::normalise(turned.times<double>(directions).matrix()) : directions};
}

/// C^½ Ψ has the same shape however the neurons are mixed or scaled. Its right singular vectors are
/// the eigenfunctions of the kernel Ψ(z)·Ψ(z′).
void find_basis(const Moments& moments, const arma::mat& weights, const Targets& targets,
                Fit& fit) {
  const auto [left, spreads, right] =
      strata::singular_triplets(arma::diagmat(arma::sqrt(moments.variances)) * weights);
  const arma::uword rank =
      std::max<arma::uword>(arma::accu(spreads > least_singular_value * spreads[0]), 1);
  fit.basis = right.head_cols(rank);
  fit.basis.each_col([](arma::vec& function) {
    function *= function[arma::abs(function).index_max()] < 0 ? -1 : 1;
  });
  fit.embedding =
      fit.basis * arma::diagmat(spreads.head(rank)) / std::sqrt(targets.inputs[train].size());
  fit.shares = arma::square(spreads.head(rank)) / arma::dot(spreads, spreads);
  const arma::rowvec gains = moments.gains(weights * fit.basis, moments.crosses[test] * fit.basis);
  fit.partial_r2 = 1 - (targets.squares[test] - arma::cumsum(gains.t())) / targets.test_variation;
}

std::array<arma::uvec, 3> deal(const Groups& groups) {
  const std::vector<std::size_t> order = strata::Random(0).permutation(groups.count);
  const std::size_t fifth = groups.count / 5;
  std::vector<Split> split_of_group(groups.count, train);
  for (std::size_t i = 0; i < fifth; ++i) {
    split_of_group[order[i]] = validation;
    split_of_group[order[fifth + i]] = test;
  }
  std::array<std::vector<arma::uword>, 3> inputs;
  for (std::size_t input = 0; input < groups.of_input.size(); ++input) {
    inputs.at(split_of_group[groups.of_input[input]]).push_back(input);
  }
  return {arma::uvec(inputs[train]), arma::uvec(inputs[validation]), arma::uvec(inputs[test])};
}

} // namespace

Targets::Targets(const strata::Layer& field, const Groups& groups, bool centres)
    : centres(centres), inputs(deal(groups)) {
  const arma::mat all = strata::to_matrix(field);
  for (const Split split : {train, validation, test}) {
    arma::mat part = all.rows(inputs[split]);
    if (split == train) {
      mean = centres ? arma::rowvec(arma::mean(part)) : arma::rowvec(all.n_cols);
    } else if (split == test) {
      test_variation = arma::accu(arma::var(part, 1, 0)) * static_cast<double>(part.n_rows);
      if (arma::range(part, 0).max() == 0) {
        throw strata::Error("It is the same for every input that is held out, so there is nothing "
                            "to predict.");
      }
    }
    part.each_row() -= mean;
    squares[split] = arma::dot(part, part);
    values[split] = Columns<double>(part);
  }
}

Fit fit(const arma::mat& activations, const Targets& targets, std::size_t penalties,
        bool with_shuffled) {
  Fit fit;
  arma::rowvec scales;
  arma::mat directions;
  Moments moments;
  std::array<arma::mat, 3> shuffled;
  for (const Split split : {train, validation, test}) {
    arma::mat part = activations.rows(targets.inputs[split]);
    if (split == train) {
      fit.mean = targets.centres ? arma::rowvec(arma::mean(part)) : arma::rowvec(part.n_cols);
      // Neurons are standardised, so that the penalty does not depend on their arbitrary scales.
      scales = arma::sqrt(arma::sum(arma::square(part.each_row() - fit.mean)));
      scales.elem(arma::find(scales <= least_spread * arma::abs(fit.mean))).fill(arma::datum::inf);
    }
    part.each_row() -= fit.mean;
    part.each_row() /= scales;
    const Columns<double> columns(part);
    if (split == train) {
      std::tie(moments.variances, directions) = principal(columns);
    } else {
      const Columns<double> turned = columns.times<double>(directions);
      moments.grams[split] = turned.products(turned);
    }
    moments.crosses[split] = directions.t() * columns.products(targets.values[split]);
    if (with_shuffled) {
      const auto order =
          arma::conv_to<arma::uvec>::from(strata::Random(split + 1).permutation(part.n_rows));
      shuffled[split] =
          directions.t() * Columns<double>(part.rows(order)).products(targets.values[split]);
    }
  }
  const auto solve = [&](double& r2) {
    const auto [filter, penalty] = moments.best_filter(penalties);
    const arma::mat weights = arma::diagmat(filter) * moments.crosses[train];
    r2 = std::min(1.0, 1 - (targets.squares[test] -
                            arma::accu(moments.gains(weights, moments.crosses[test]))) /
                               targets.test_variation);
    return std::pair(weights, penalty);
  };
  const auto [weights, penalty] = solve(fit.r2);
  fit.penalty = penalty;
  fit.weights = arma::diagmat(1 / scales) * (directions * weights);
  find_basis(moments, weights, targets, fit);
  if (with_shuffled) {
    moments.crosses = shuffled; // Shuffling within a split leaves its Gram matrix as it is.
    solve(fit.r2_shuffled);
  }
  return fit;
}

} // namespace probe
