#include "conformance/checks.hpp"

#include <strata/measure.hpp>

#include <fmt/format.h>

namespace strata {
namespace {

constexpr std::size_t points = 300;

arma::mat noise(std::size_t rows, std::size_t columns, std::uint64_t seed) {
  arma::mat values(rows, columns);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = Random(seed).normal(i);
  }
  return values;
}

/// A measure, and two related layers of unequal widths to try it on.
struct Bench {
  std::shared_ptr<const Comparison> measure;
  arma::mat a = arma::tanh(noise(points, 6, 1) * noise(6, 6, 2)) + 0.5;
  arma::mat b = arma::tanh(a * noise(6, 9, 3) / 2 + noise(points, 9, 4) / 2);

  double value(const arma::mat& first, const arma::mat& second) const {
    const double found = measure
                             ->compare_prepared(measure->prepare_layer(to_layer("a", first)),
                                                measure->prepare_layer(to_layer("b", second)))
                             .value;
    const auto [low, high] = measure->traits().range;
    if (!(found >= low - 1e-12 && found <= high + 1e-12)) {
      throw Error(fmt::format("It gave {}, outside its range from {} to {}.", found, low, high));
    }
    return found;
  }

  void require_same(const arma::mat& first, const arma::mat& second) const {
    require_at_most(std::abs(value(first, second) - value(a, b)), 1e-6, "The change in its value");
  }

  void require_unchanged(const std::function<arma::mat(const arma::mat&)>& change) const {
    require_same(change(a), b);
    require_same(a, change(b));
  }
};

void check_shortcuts(const Bench& bench) {
  const Comparison& measure = *bench.measure;
  const std::array layers{measure.prepare_layer(to_layer("a", bench.a)),
                          measure.prepare_layer(to_layer("b", bench.b))};
  const auto require_value = [](const Similarity& found, double wanted,
                                const std::string& shortcut) {
    require_at_most(std::abs(found.value - wanted), 1e-6, "The error of `" + shortcut + "`");
  };
  for (const Similarity& found :
       measure.compare_all_prepared(std::span(layers).first(1), std::span(layers).last(1))) {
    require_value(found, bench.value(bench.a, bench.b), "compare_all");
  }
  std::vector<std::size_t> order = Random(9).permutation(points);
  const std::any permuted =
      measure.permute_prepared(layers[1], std::make_shared<const std::vector<std::size_t>>(order));
  if (permuted.has_value()) {
    require_value(measure.compare_prepared(layers[0], permuted),
                  bench.value(bench.a, bench.b.rows(arma::conv_to<arma::uvec>::from(order))),
                  "permuted");
  }
  order.resize(points / 2);
  std::ranges::sort(order);
  const Selection half = std::make_shared<const std::vector<std::size_t>>(order);
  const std::any subset = measure.subset_prepared(layers[0], half);
  if (subset.has_value()) {
    const auto rows = arma::conv_to<arma::uvec>::from(order);
    const std::any other = measure.prepare_layer(to_layer("b", bench.b.rows(rows)));
    require_value(measure.compare_prepared(subset, other),
                  bench.value(bench.a.rows(rows), bench.b.rows(rows)), "subset");
  }
}

void check_awkward_neurons(const Bench& bench) {
  const Invariance invariance = bench.measure->traits().invariance;
  const arma::mat dead = arma::join_rows(bench.a, arma::zeros(points, 2));
  const arma::mat repeated = arma::join_rows(bench.a, bench.a.cols(0, 1));
  for (const arma::mat* layer : {&dead, &repeated}) {
    bench.value(bench.b, *layer);
    bench.value(*layer, *layer);
    if (invariance >= (layer == &dead ? Invariance::rotation : Invariance::mixing)) {
      bench.require_same(*layer, bench.b);
    }
  }
}

} // namespace

std::vector<Check> measure_checks(const Subject& subject) {
  const Bench bench{std::dynamic_pointer_cast<const Comparison>(subject.stage())};
  const MeasureTraits traits = bench.measure->traits();
  std::vector<Check> checks{
      {"its values stay in its range",
       [bench] {
         for (const arma::mat& other :
              {bench.a, bench.b, arma::mat(-1e3 * bench.a), noise(points, 20, 5)}) {
           bench.value(bench.a, other);
         }
       }},
      {"it takes dead and repeated neurons", [bench] { check_awkward_neurons(bench); }}};
  if (traits.is_distance) {
    checks.push_back({"it is 0 between a layer and its copy, and more otherwise", [bench] {
                        require_at_most(bench.value(bench.a, bench.a), 1e-6,
                                        "Its value for a copy");
                        if (!(bench.value(bench.a, bench.b) > 0)) {
                          throw Error("It gave 0 for different layers.");
                        }
                      }});
  }
  checks.push_back(
      {"any shortcuts give what preparing anew does", [bench] { check_shortcuts(bench); }});
  if (traits.symmetric) {
    checks.push_back({"it is symmetric", [bench] { bench.require_same(bench.b, bench.a); }});
  }
  const auto ignores = [&](bool is_declared, const char* what,
                           arma::mat (*change)(const arma::mat&)) {
    if (is_declared) {
      checks.push_back({fmt::format("it ignores {}", what),
                        [bench, change] { bench.require_unchanged(change); }});
    }
  };
  using Layer = const arma::mat&;
  ignores(traits.ignores_scale, "a layer's scale", [](Layer m) -> arma::mat { return 1e3 * m; });
  ignores(traits.ignores_shift, "a shift of the neurons", [](Layer m) -> arma::mat {
    return m.each_row() + arma::rowvec(5 * noise(1, m.n_cols, 6));
  });
  ignores(traits.invariance >= Invariance::permutation, "the neurons' order",
          [](Layer m) -> arma::mat { return arma::shift(m, 1, 1); });
  ignores(traits.invariance >= Invariance::rotation, "a rotation of the neurons",
          [](Layer m) -> arma::mat { return m * arma::orth(noise(m.n_cols, m.n_cols, 7)); });
  ignores(traits.invariance >= Invariance::mixing, "any mixing of the neurons",
          [](Layer m) -> arma::mat { return m * noise(m.n_cols, m.n_cols, 8); });
  return checks;
}

} // namespace strata
