#include "matrices.hpp"
#include "sdk/numerics/block_sparse_qr.hpp"
#include "support/errors.hpp"

#include <strata/numerics/cholesky.hpp>
#include <strata/numerics/pca.hpp>
#include <strata/numerics/ridge_qr.hpp>

#include <boost/test/unit_test.hpp>

using namespace strata;
using strata::test::expect_error;

namespace {

/// Tall and wide shapes on both sides of the size from which RidgeQr works in panels.
const std::vector<arma::SizeMat> ridge_shapes{
    arma::size(1, 2),     arma::size(19, 15),   arma::size(7, 40),   arma::size(171, 105),
    arma::size(1100, 64), arma::size(523, 197), arma::size(250, 270)};

/// Returns a random matrix of `shape` whose last column repeats its first.
arma::mat make_rank_deficient_matrix(const arma::SizeMat& shape, const Random& random) {
  arma::mat matrix = make_normal_matrix(shape.n_rows, shape.n_cols, random);
  matrix.tail_cols(1) = matrix.head_cols(1);
  return matrix;
}

/// Returns the minimiser of the box-bounded ridge problem, by trying every active set.
arma::vec solve_by_enumeration(const arma::mat& matrix, const arma::vec& rhs,
                               const arma::vec& lower_bounds, const arma::vec& upper_bounds,
                               double ridge) {
  const std::size_t size = matrix.n_cols;
  const arma::mat hessian = matrix.t() * matrix + ridge * ridge * arma::eye(size, size);
  const arma::vec gradient = matrix.t() * rhs;
  arma::vec best;
  double min_cost = HUGE_VAL;
  for (long active_set = 0; active_set < std::lround(std::pow(3, size)); ++active_set) {
    // Each ternary digit makes a variable free, or replaces its normal equation by a bound.
    arma::mat equations = hessian;
    arma::vec values = gradient;
    long digits = active_set;
    for (std::size_t index = 0; index < size; ++index, digits /= 3) {
      if (digits % 3 != 0) {
        equations.row(index).zeros();
        equations(index, index) = 1;
        values[index] = digits % 3 == 1 ? lower_bounds[index] : upper_bounds[index];
      }
    }
    if (!values.is_finite()) {
      continue;
    }
    const arma::vec candidate =
        arma::min(arma::max(arma::vec(arma::solve(equations, values)), lower_bounds), upper_bounds);
    const double cost = arma::dot(candidate, hessian * candidate - 2 * gradient);
    if (cost < min_cost) {
      min_cost = cost;
      best = candidate;
    }
  }
  return best;
}

/// Checks BlockSparseQr against the dense reference, on `block_count` blocks of `block_size`
/// unknowns with `coupling_count` couplings of random pairs.
void check_block_sparse_qr(std::size_t block_count, std::size_t block_size,
                           std::size_t coupling_count, std::size_t rhs_count,
                           const Random& random) {
  constexpr double ridge = 0.3;
  BlockSparseQr qr(block_count, block_size, ridge, 1e8, rhs_count);
  arma::mat matrix(0, block_count * block_size);
  arma::mat rhs(0, rhs_count);
  const auto append_dense_rows = [&](const Coupling& rows) {
    arma::mat entries(rows.rhs.n_rows, matrix.n_cols);
    for (std::size_t side = 0; side < rows.blocks.size(); ++side) {
      entries.submat(0, rows.blocks[side] * block_size, arma::size(rows.matrices[side])) =
          rows.matrices[side];
    }
    matrix = arma::join_cols(matrix, entries);
    rhs = arma::join_cols(rhs, rows.rhs);
  };
  for (std::size_t block = 0; block < block_count; ++block) {
    const arma::mat rows =
        make_normal_matrix(block_size / 2 + block, block_size + rhs_count, random.stream(block));
    qr.add_block_rows(block, rows);
    append_dense_rows({{block}, {rows.head_cols(block_size)}, rows.tail_cols(rhs_count)});
  }
  for (std::size_t index = 0; index < coupling_count; ++index) {
    const Random stream = random.stream("couplings").stream(index);
    const std::size_t row_count = 1 + stream.bits(0) % (2 * block_size);
    const Coupling coupling{{stream.permuted(0, block_count), stream.permuted(1, block_count)},
                            {make_normal_matrix(row_count, block_size, stream.stream(1)),
                             make_normal_matrix(row_count, block_size, stream.stream(2))},
                            make_normal_matrix(row_count, rhs_count, stream.stream(3))};
    qr.add_coupling(coupling);
    append_dense_rows(coupling);
  }
  const ReferenceSolution expected(matrix, rhs, ridge * arma::ones(matrix.n_cols));
  const arma::mat solution = qr.solve();
  BOOST_TEST(solution.is_finite());
  BOOST_TEST(arma::abs(solution - expected.x).max() < 1e-11);
  const arma::mat& factor = qr.get_residual_factor();
  BOOST_TEST(compute_relative_error(factor.t() * factor, expected.residual_gram) < 1e-11);
}

} // namespace

BOOST_AUTO_TEST_SUITE(ridge_least_squares)

BOOST_AUTO_TEST_CASE(a_diagonal_ridge_matches_the_pseudo_inverse) {
  for (const arma::SizeMat& shape : ridge_shapes) {
    BOOST_TEST_CONTEXT("shape " << shape) {
      const Random random(shape.n_rows);
      const arma::mat matrix = make_rank_deficient_matrix(shape, random.stream("matrix"));
      const arma::mat rhs = make_normal_matrix(shape.n_rows, 3, random.stream("rhs"));
      const arma::vec ridges = arma::logspace(-1, 1, shape.n_cols);
      RidgeQr qr(matrix);
      qr.factorize(ridges);

      const ReferenceSolution expected(matrix, rhs, ridges);
      const RidgeQr::Solution solution = qr.solve(rhs);
      BOOST_TEST(compute_relative_error(solution.x, expected.x) < 1e-10);
      BOOST_TEST(compute_relative_error(solution.residual_norms.t(),
                                        arma::sqrt(expected.residual_gram.diag())) < 1e-11);
      const arma::mat residuals = qr.compute_rotated_residuals(rhs);
      BOOST_TEST(compute_relative_error(residuals.t() * residuals, expected.residual_gram) < 1e-11);
      const arma::mat& r_factor = qr.get_r_factor();
      BOOST_TEST(r_factor.is_trimatu());
      BOOST_TEST(compute_relative_error(r_factor.t() * r_factor,
                                        matrix.t() * matrix + arma::diagmat(ridges % ridges)) <
                 1e-13);
    }
  }
}

BOOST_AUTO_TEST_CASE(equilibration_makes_the_ridge_relative_to_the_column_norms) {
  constexpr double ridge = 1e-3;
  for (const arma::SizeMat& shape : ridge_shapes) {
    BOOST_TEST_CONTEXT("shape " << shape) {
      const Random random(shape.n_rows + 1);
      const arma::mat normalized =
          arma::normalise(make_rank_deficient_matrix(shape, random.stream("matrix")));
      const arma::vec norms = arma::logspace(-20, 20, shape.n_cols);
      const arma::mat rhs = make_normal_matrix(shape.n_rows, 2, random.stream("rhs"));
      RidgeQr qr(shape.n_rows, shape.n_cols);
      for (std::size_t column = 0; column < shape.n_cols; ++column) {
        const arma::vec values = norms[column] * normalized.col(column);
        std::ranges::copy(values, qr.get_matrix().at(column));
      }
      qr.factorize_equilibrated(ridge);

      const ReferenceSolution expected(normalized, rhs, ridge * arma::ones(shape.n_cols));
      const RidgeQr::Solution solution = qr.solve(rhs);
      BOOST_TEST(arma::norm(arma::diagmat(norms) * solution.x - expected.x, "inf") < 1e-8);
      BOOST_TEST(std::abs(solution.residual_norms[0] - std::sqrt(expected.residual_gram[0])) <
                 1e-10);
    }
  }
}

BOOST_AUTO_TEST_CASE(equilibration_gives_a_zero_column_a_zero_coefficient) {
  RidgeQr qr(arma::mat{{2, 0}, {0, 0}});
  qr.factorize_equilibrated(1e-13);
  BOOST_TEST(compute_relative_error(qr.solve(arma::vec{6, 1}).x, arma::vec{3, 0}) < 1e-15);
}

BOOST_AUTO_TEST_CASE(a_scalar_ridge_applies_tikhonov_filter_factors) {
  // The normal equations would lose every digit at this condition number.
  constexpr double ridge = 1e-9;
  const arma::vec singular_values = arma::logspace(0, -12, 13);
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    const arma::mat left = arma::orth(make_normal_matrix(30, 13, Random(seed).stream("left")));
    const arma::mat right = arma::orth(make_normal_matrix(13, 13, Random(seed).stream("right")));
    const arma::mat matrix = left * arma::diagmat(singular_values) * right.t();
    // This many right-hand sides take two bands.
    const arma::mat truth = make_normal_matrix(13, 400, Random(seed).stream("truth"));
    const arma::vec squares = arma::square(singular_values);
    const arma::mat filter = right * arma::diagmat(squares / (squares + ridge * ridge)) * right.t();
    BOOST_TEST(compute_relative_error(solve_ridge(matrix, matrix * truth, ridge), filter * truth) <
               1e-6);
  }
}

BOOST_AUTO_TEST_CASE(empty_problems_are_solved) {
  const arma::mat without_rows = solve_ridge(arma::mat(0, 2), arma::mat(0, 1), 1);
  BOOST_TEST(arma::approx_equal(without_rows, arma::mat(2, 1), "absdiff", 0));
  RidgeQr without_columns{arma::mat(2, 0)};
  without_columns.factorize({});
  BOOST_TEST(std::abs(without_columns.solve(arma::vec{3, 4}).residual_norms[0] - 5) < 1e-15);
  BOOST_TEST(solve_bounded_ridge(arma::mat(2, 0), arma::vec(2), {}, {}, 1).empty());
}

BOOST_AUTO_TEST_CASE(the_bounded_solve_matches_enumeration_of_the_active_sets) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const Random random(seed);
    const std::size_t size = 1 + seed % 5;
    // A term that all columns share makes the active set hard to find.
    arma::mat matrix = make_normal_matrix(size + 2, size, random.stream("matrix"));
    matrix.each_col() += 3 * make_normal_matrix(size + 2, 1, random.stream("common"));
    const arma::vec rhs = 3 * make_normal_matrix(size + 2, 1, random.stream("rhs"));
    const auto draw_magnitudes = [&](std::string_view name) {
      constexpr std::array choices{0.0, 0.1, 0.3, 0.7, 1.5, HUGE_VAL};
      arma::vec magnitudes(size);
      for (std::size_t index = 0; index < size; ++index) {
        magnitudes[index] = choices.at(random.stream(name).bits(index) % choices.size());
      }
      return magnitudes;
    };
    const arma::vec lower_bounds = -draw_magnitudes("lower");
    const arma::vec upper_bounds = draw_magnitudes("upper");
    const double ridge = seed % 2 == 0 ? 1e-9 : 0.5;

    const arma::vec solution = solve_bounded_ridge(matrix, rhs, lower_bounds, upper_bounds, ridge);
    const arma::vec expected = solve_by_enumeration(matrix, rhs, lower_bounds, upper_bounds, ridge);
    BOOST_TEST_CONTEXT("seed " << seed) {
      BOOST_TEST(arma::all(solution >= lower_bounds && solution <= upper_bounds));
      BOOST_TEST(arma::norm(solution - expected) < 1e-9);
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(block_sparse_least_squares)

BOOST_AUTO_TEST_CASE(random_couplings_match_the_pseudo_inverse) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    BOOST_TEST_CONTEXT("seed " << seed) {
      check_block_sparse_qr(2 + seed % 9, 3 + seed % 5, seed, 1 + seed % 3, Random(seed));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_block_of_several_panels_matches_the_pseudo_inverse) {
  check_block_sparse_qr(1, 800, 0, 1, Random(1));
}

BOOST_AUTO_TEST_CASE(the_entry_limit_covers_the_diagonal_blocks_and_the_fill) {
  BOOST_CHECK_THROW(BlockSparseQr(10, 100, 1, 1000), SizeLimitExceeded);
  BlockSparseQr qr(2, 10, 1, 500);
  qr.add_coupling({{0, 1}, {arma::ones(20, 10), arma::ones(20, 10)}, arma::ones(20, 1)});
  BOOST_CHECK_THROW(qr.solve(), SizeLimitExceeded);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(gram_matrices)

BOOST_AUTO_TEST_CASE(cholesky_solves_the_normal_equations_as_qr_does) {
  for (const std::size_t size : {5, 128, 401}) {
    const arma::mat matrix = make_normal_matrix(700, size, Random(size));
    const arma::vec rhs = make_normal_matrix(700, 1, Random(0));
    const Columns<double> columns(matrix);
    arma::mat factor = columns.products(columns);
    BOOST_TEST(arma::abs(factor - matrix.t() * matrix).max() < 1e-10);
    arma::mat indefinite = factor;
    indefinite(size - 1, size - 1) = 0;
    BOOST_TEST(!factorize_cholesky(indefinite));
    BOOST_TEST(factorize_cholesky(factor));
    const arma::vec solution = solve_cholesky(factor, columns.products(rhs));
    BOOST_TEST(arma::norm(solution - arma::solve(matrix, rhs)) < 1e-12);
  }
}

BOOST_AUTO_TEST_CASE(principal_components_match_the_svd_at_any_rank) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const Random random(seed);
    const std::size_t size = 1 + random.bits(0) % 40;
    const arma::mat samples = make_normal_matrix(1 + random.bits(1) % 40, size, random.stream(0));
    arma::mat left;
    arma::vec singular_values;
    arma::mat right;
    BOOST_REQUIRE(arma::svd_econ(left, singular_values, right, samples));
    const arma::vec expected = arma::resize(arma::square(singular_values), size, 1);

    const arma::mat gram = samples.t() * samples;
    const auto [variances, directions] = compute_principal_components(gram);
    BOOST_TEST(compute_relative_error(variances, expected) < 1e-13);
    BOOST_TEST(compute_relative_error(compute_principal_variances(gram), expected) < 1e-13);
    BOOST_TEST(variances.min() >= 0);
    BOOST_TEST(compute_relative_error(directions.t() * directions, arma::eye(size, size)) < 1e-13);
    const arma::mat cosines = arma::abs(directions.head_cols(right.n_cols).t() * right);
    BOOST_TEST(compute_relative_error(cosines, arma::eye(arma::size(cosines))) < 1e-8);
  }
}

BOOST_AUTO_TEST_CASE(principal_components_reject_a_matrix_that_is_not_finite) {
  for (const double value : {HUGE_VAL, arma::datum::nan}) {
    const arma::mat gram{{1, 0}, {0, value}};
    expect_error([&] { compute_principal_components(gram); }, {.code = ErrorCode::not_finite});
    expect_error([&] { compute_principal_variances(gram); }, {.code = ErrorCode::not_finite});
  }
}

BOOST_AUTO_TEST_SUITE_END()
