// Intervals and p-values of measures.
#include "support/errors.hpp"
#include "support/plugin.hpp"

#include <strata/findings/pairs.hpp>
#include <strata/measure.hpp>

#include <boost/test/unit_test.hpp>

#include <random>
#include <ranges>

using namespace strata;
using namespace strata::test;

namespace {

constexpr std::size_t tokens = 6;

/// Sequences × (features at each token), where a sequence's tokens are nearly the same.
arma::mat sequences(std::size_t count, std::size_t features, std::mt19937& random) {
  std::normal_distribution<double> normal;
  const auto noise = [&](std::size_t columns) {
    return arma::mat(arma::mat(count, columns).imbue([&] { return normal(random); }));
  };
  return arma::repelem(noise(features), 1, tokens) + 0.3 * noise(features * tokens);
}

Input<Activations> network(const std::vector<arma::mat>& layers) {
  auto made = std::make_shared<Activations>();
  for (const arma::mat& values : layers) {
    Layer& layer = made->layers.emplace_back(to_layer(std::ssize(made->layers) + 1, values));
    layer.shape = {values.n_cols / tokens, tokens};
    layer.has_tokens = true;
  }
  return made;
}

struct Wrapped {
  std::any prepared;
};

/// It has no shortcuts: it passes on only another measure's `prepare` and `compare`.
struct Plain : Measure<Wrapped> {
  std::shared_ptr<Comparison> inner;

  MeasureTraits traits() const override { return inner->traits(); }
  Wrapped prepare(const Layer& layer) const override { return {inner->prepare_layer(layer)}; }
  Similarity compare(const Wrapped& a, const Wrapped& b) const override {
    return inner->compare_prepared(a.prepared, b.prepared);
  }
};

/// The mean of side b, whose standard error is known.
struct MeanOfB : Measure<double> {
  MeasureTraits traits() const override { return {.range = {-HUGE_VAL, HUGE_VAL}}; }
  double prepare(const Layer& layer) const override { return arma::mean(to_matrix(layer).col(0)); }
  Similarity compare(const double& /*a*/, const double& b) const override { return b; }
};

std::shared_ptr<Comparison> create(const std::string& name) {
  return std::dynamic_pointer_cast<Comparison>(
      std::shared_ptr<AnyStage>(built_in("similarity." + name).entry->create()));
}

std::shared_ptr<Pairs> run(Comparison& measure, const Input<Value>& a, const Input<Value>& b,
                           Setting::Map keys) {
  Schema schema;
  measure.declare(schema);
  keys.insert(keys.end(),
              {{"layers", {std::string("all")}}, {"positions", {std::string("points")}}});
  for (const auto& [key, value] : keys) {
    std::ranges::find(schema.parameters, key, &Parameter::name)->store(value);
  }
  schema.inputs[0].store({{"", {{{}, a}}}});
  schema.inputs[1].store({{"", {{{}, b}}}});
  auto made = std::static_pointer_cast<Pairs>(measure.make_outline(1));
  FakeTask task;
  measure.fill(*made, task);
  return made;
}

std::vector<Pairs::Entry> entries(const Pairs& pairs) {
  std::vector<Pairs::Entry> all;
  pairs.for_each([&](const Pairs::Entry& entry) { all.push_back(entry); });
  return all;
}

} // namespace

BOOST_AUTO_TEST_SUITE(uncertainty)

BOOST_AUTO_TEST_CASE(an_interval_is_as_wide_as_the_sequences_and_not_their_tokens_make_it) {
  std::mt19937 random(1);
  const arma::mat values = sequences(101, 1, random);
  MeanOfB measure;
  const auto pairs = run(measure, network({values}), network({values}), {{"resamples", {4000}}});
  const Interval interval = entries(*pairs).at(0).interval.value();
  constexpr double t_at_100 = 1.984;
  const double expected =
      t_at_100 * arma::stddev(arma::vec(arma::mean(values, 1))) / std::sqrt(101);
  BOOST_TEST((interval.high - interval.low) / 2 == expected, boost::test_tools::tolerance(0.04));
}

BOOST_AUTO_TEST_CASE(shortcuts_give_what_a_measure_without_any_gets) {
  std::mt19937 random(2);
  const arma::mat x = sequences(50, 5, random);
  const auto a = network({x, arma::tanh(x)});
  const auto b =
      network({x.head_cols(3 * tokens) + sequences(50, 3, random), sequences(50, 8, random)});
  const Setting::Map draws{{"resamples", {20}}, {"permutations", {20}}, {"chance", {true}}};
  for (const char* name :
       {"cka", "distance_correlation", "rsa", "mutual_knn", "second_order_cosine",
        "rank_similarity", "pwcca", "gulp", "neuron_match", "aligned_cosine"}) {
    Plain plain;
    plain.inner = create(name);
    const auto slow = run(plain, a, b, draws);
    const auto quick = run(*create(name), a, b, draws);
    for (const auto& [first, second] : std::views::zip(entries(*slow), entries(*quick))) {
      BOOST_TEST(std::abs(first.interval.value().low - second.interval.value().low) < 1e-5, name);
      BOOST_TEST(std::abs(first.chance.value() - second.chance.value()) < 1e-5, name);
      BOOST_TEST(first.p.value() == second.p.value(), name);
    }
  }
}

// With the tokens permuted one by one, or without the correction, most of these would be finds.
BOOST_AUTO_TEST_CASE(the_best_of_many_unrelated_pairs_is_seldom_a_find) {
  std::mt19937 random(3);
  const auto unrelated = [&] {
    return network({sequences(20, 3, random), sequences(20, 4, random), sequences(20, 5, random),
                    sequences(20, 6, random)});
  };
  constexpr int trials = 100;
  int finds = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const auto a = unrelated();
    Setting::Map keys{{"permutations", {39}}, {"sample", {60}}};
    const auto pairs =
        run(*create(trial % 2 == 0 ? "cka" : "distance_correlation"), a, unrelated(), keys);
    const auto is_find = [](const Pairs::Entry& entry) { return entry.p <= 0.05; };
    finds += std::ranges::any_of(entries(*pairs), is_find) ? 1 : 0;
  }
  BOOST_TEST(finds <= 12); // Three standard deviations over 5.
}

BOOST_AUTO_TEST_CASE(a_paired_difference_is_shown_where_the_intervals_overlap) {
  std::mt19937 random(4);
  const arma::mat x = sequences(80, 4, random);
  const arma::mat y = x + sequences(80, 4, random);
  const auto pairs =
      run(*create("cka"), network({x}), network({y, y - 0.05 * x}), {{"resamples", {100}}});
  const auto both = entries(*pairs);
  BOOST_TEST(both[0].interval.value().low < both[1].value);
  using Names = std::vector<Setting>;
  const auto made = Call("analysis.difference")
                        .input("of", pairs)
                        .set("pair", Names{{1}, {1}})
                        .set("minus_pair", Names{{1}, {2}})
                        .run();
  const Table& table = made->table("differences");
  BOOST_TEST(to_number(table.rows.at(0)[table.index("difference")]).value() ==
             both[0].value - both[1].value);
  BOOST_TEST(to_number(table.rows.at(0)[table.index("difference_low")]).value() > 0);
  BOOST_TEST(made->content.verdicts.at(0).contains("is more alike"));
  expect_error(
      [&] {
        Call("analysis.difference")
            .input("of", pairs)
            .set("pair", Names{{1}, {1}})
            .set("minus_pair", Names{{1}, {3}})
            .outline();
      },
      {.key = "minus_pair", .message_parts = {"no layer '3'"}});
}

BOOST_AUTO_TEST_CASE(a_mean_map_leaves_out_each_network_against_itself_and_jackknifes_the_seeds) {
  const auto pairs = std::make_shared<Pairs>();
  const std::array effects{0.1, 0.2, 0.15, 0.35};
  for (std::int64_t seed = 1; seed <= std::ssize(effects); ++seed) {
    pairs->side_a.push_back({label("seed", seed)});
  }
  pairs->side_b = pairs->side_a;
  pairs->layers_a = pairs->layers_b = {"h"};
  pairs->against_itself = true;
  pairs->add_table(false);
  for (std::size_t a = 0; a < effects.size(); ++a) {
    for (std::size_t b = 0; b < effects.size(); ++b) {
      pairs->add({.a = a,
                  .b = b,
                  .layer_a = "h",
                  .layer_b = "h",
                  .value = a == b ? 1 : effects.at(a) + effects.at(b)});
    }
  }
  const auto made = Call("analysis.mean_map").input("of", pairs).run();
  const Table& map = made->table("map");
  // The mean is twice that of the effects, so its interval is twice Student's.
  const double reach = 2 * 3.182446 * arma::stddev(arma::vec(effects.data(), effects.size())) / 2;
  BOOST_TEST(to_number(map.rows.at(0)[map.index("value")]).value() == 0.4,
             boost::test_tools::tolerance(1e-12));
  BOOST_TEST(to_number(map.rows.at(0)[map.index("value_high")]).value() == 0.4 + reach,
             boost::test_tools::tolerance(1e-6));
}

BOOST_AUTO_TEST_SUITE_END()
