#include "kernel_fixture.hpp"
#include "sdk/core/thread_pool.hpp"

#include <strata/core/error.hpp>
#include <strata/core/products.hpp>

#include <numeric>

using namespace strata;
using namespace strata::test;

namespace {

/// Fused and general, from no derivative to mixed fourth ones in four coordinates.
const std::vector<std::vector<Channel>> channel_sets{
    {},
    {{{{1, 0}, 1}}},
    {laplacian},
    {{{{2, 0}, 1}}, {{{0, 1}, 1}}},
    {{{{2, 0, 0}, 1}, {{0, 2, 0}, -3}}, {{{0, 0, 1}, 1}}},
    {{{{2}, 1}, {{0, 2}, 1}, {{0, 0, 2}, 1}, {{0, 0, 0, 2}, -0.5}}},
    {{{{2, 0}, 1}, {{1, 1}, 0.5}}},
    {{{{3, 0}, 1}}, laplacian},
    {{{{4, 0}, 1}}, {{{2, 2}, 1}}, {{{1, 1, 1, 1}, 1}}}};

template <class T> void check_products(std::size_t m, std::size_t n, std::size_t columns) {
  const auto values = uniform_values((m + n) * columns + m * n, m + 100 * n);
  const std::vector<T> all(values.begin(), values.end());
  const T* a = all.data();
  const T* b = a + m * columns;
  const T* w = b + n * columns;
  std::vector<double> dots(m * n, 1);
  std::vector<double> mixed(m * columns);
  for (std::size_t i = 0; i < m * n * columns; ++i) {
    const std::size_t row = i / (n * columns);
    const std::size_t other = i / columns % n;
    dots[row * n + other] += a[row * columns + i % columns] * b[other * columns + i % columns];
    mixed[row * columns + i % columns] += w[row * n + other] * b[other * columns + i % columns];
  }
  std::vector<T> found(m * n, 1);
  add_row_products<T>({a, m, columns}, {b, n, columns}, {found.data(), m, n}, columns);
  BOOST_TEST(mismatch(found, dots) < 1e-5);
  found.assign(m * columns, 7);
  multiply<T>({w, n, 1}, {b, n, columns}, {found.data(), m, columns}, columns);
  BOOST_TEST(mismatch(found, mixed) < 1e-5);
}

/// For networks too large for a finite difference in each weight.
void check_along_a_direction(Trial& trial, const Term& term, const std::vector<double>& gradient,
                             std::uint64_t seed) {
  const auto direction = uniform_values(gradient.size(), seed, 0.1);
  std::vector<double> distance{0};
  const auto expected = finite_differences(distance, [&] {
    std::vector<double> moved = trial.weights;
    for (std::size_t i = 0; i < moved.size(); ++i) {
      moved[i] += distance[0] * direction[i];
    }
    return trial.evaluator.loss(term, trial.batch, moved);
  });
  BOOST_TEST(std::inner_product(gradient.begin(), gradient.end(), direction.begin(), 0.0) ==
                 expected[0],
             boost::test_tools::tolerance(1e-6));
}

} // namespace

BOOST_AUTO_TEST_SUITE(jets)

BOOST_AUTO_TEST_CASE(products_of_any_size_agree_with_plain_loops) {
  on_every_target([] {
    for (std::uint64_t trial = 0; trial < 40; ++trial) {
      const Random random(trial);
      const std::size_t most = trial % 2 == 0 ? 12 : 130;
      const std::size_t m = 1 + random.bits(0) % most;
      const std::size_t n = 1 + random.bits(1) % most;
      const std::size_t columns = point_multiple * (1 + random.bits(2) % 19);
      BOOST_TEST_CONTEXT(m << " x " << n << " x " << columns) {
        check_products<float>(m, n, columns);
        check_products<double>(m, n, columns);
      }
    }
  });
}

BOOST_AUTO_TEST_CASE(activations_have_their_textbook_values) {
  const std::map<Activation, double (*)(double)> functions{
      {Activation::tanh, std::tanh},
      {Activation::sin, std::sin},
      {Activation::sigmoid, [](double z) { return 1 / (1 + std::exp(-z)); }},
      {Activation::silu, [](double z) { return z / (1 + std::exp(-z)); }},
      {Activation::gelu, [](double z) { return z * (1 + std::erf(z / std::sqrt(2))) / 2; }},
      {Activation::softplus, [](double z) { return std::log1p(std::exp(z)); }},
      {Activation::relu, [](double z) { return std::max(z, 0.0); }}};
  on_every_target([&] {
    for (const auto& [activation, function] : functions) {
      Trial trial(mlp({1}, activation), 1, 3000);
      trial.weights = {16, 0, 1, 0};
      std::vector<double> expected;
      for (double& x : trial.batch.inputs) {
        x = static_cast<float>(x);
        expected.push_back(function(16 * x));
      }
      const ProbeTerm term({});
      trial.loss(term);
      BOOST_TEST(mismatch(term.seen[0], expected) < 1e-14);
      trial.evaluate_in_float(term);
      BOOST_TEST(mismatch(term.seen[0], expected) < 5e-7);
    }
  });
}

BOOST_AUTO_TEST_CASE(every_activation_and_order_agrees_with_finite_differences) {
  on_every_target([] {
    for (const std::string& name : activation_names()) {
      for (const auto& wanted : channel_sets) {
        const ProbeTerm term(wanted);
        if (term.channels.order() > 1 && (name == "relu" || name == "linear")) {
          continue;
        }
        BOOST_TEST_CONTEXT(name << " with " << term.channels.size() << " channels") {
          Trial trial(mlp({5, 3}, activation_named(name)), 4, 19);
          check(trial.jet_mismatch(term));
          check(trial.gradient_mismatch(term));
        }
      }
    }
  });
}

BOOST_AUTO_TEST_CASE(wide_layers_over_several_tiles_agree_with_finite_differences) {
  on_every_target([] {
    const ProbeTerm term({laplacian});
    Trial trial(mlp({53, 49}, Activation::tanh), 2, 150);
    trial.weights = trial.network->initial_weights(Random(3));
    check(trial.jet_mismatch(term));
    const auto exact = trial.gradient<double>(term);
    BOOST_TEST(mismatch(trial.gradient<float>(term), exact) < 1e-4);
    for (std::uint64_t seed = 0; seed < 5; ++seed) {
      check_along_a_direction(trial, term, exact, seed);
    }
  });
}

BOOST_AUTO_TEST_CASE(a_batch_that_cores_share_has_the_same_gradient_however_many_they_are) {
  const ProbeTerm term({laplacian});
  Trial trial(mlp({96, 96}, Activation::tanh), 2, 1000);
  trial.weights = trial.network->initial_weights(Random(3));
  const auto alone = trial.gradient<double>(term);
  check_along_a_direction(trial, term, alone, 1);
  std::vector<double> helped;
  {
    ThreadPool pool(3);
    pool.post([&] { helped = trial.gradient<double>(term); });
  }
  BOOST_TEST(helped == alone);
}

BOOST_AUTO_TEST_CASE(frozen_layers_get_no_gradient_and_leave_the_rest_as_it_was) {
  const ProbeTerm term({laplacian});
  Trial trial(mlp({4, 4, 4}, Activation::tanh), 2, 70);
  for (std::size_t layers = 1; layers <= 3; ++layers) {
    auto expected = trial.gradient<double>(term);
    Parameters parameters(*trial.network);
    for (Block& block : parameters.blocks) {
      block.is_free = block.layer > layers;
    }
    const GradientPlaces places = parameters.free_places();
    expected = parameters.free_part(expected);
    expected.resize(trial.weights.size()); // Nothing is written beyond the free weights.
    BOOST_TEST(trial.gradient<double>(term, &places) == expected);
  }
}

BOOST_AUTO_TEST_CASE(the_gradient_in_the_inputs_agrees_with_finite_differences) {
  const ProbeTerm term({laplacian});
  Trial trial(mlp({6, 6}, Activation::tanh), 2, 70);
  std::vector<double> found(trial.batch.inputs.size());
  trial.evaluator.loss(term, trial.batch, trial.weights, {.inputs = found});
  BOOST_TEST(mismatch(found, finite_differences(trial.batch.inputs,
                                                [&] { return trial.loss(term); })) < 1e-6);
}

BOOST_AUTO_TEST_CASE(a_laplacian_takes_four_channels_and_a_relu_cannot_carry_it) {
  BOOST_TEST(Channels({laplacian}).size() == 4U);
  const Architecture network(mlp({4}, Activation::relu), {2}, 1);
  BOOST_CHECK_NO_THROW(network.require_order(1));
  BOOST_CHECK_THROW(network.require_order(2), Error);
}

BOOST_AUTO_TEST_SUITE_END()
