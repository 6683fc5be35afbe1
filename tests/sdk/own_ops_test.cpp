// Ops that the SDK does not know must run in the evaluator like its own.
#include "kernel_fixture.hpp"

using namespace strata;
using namespace strata::test;

namespace {

/// A skip connection with a learnt gain: a + gain · b.
class GatedSkip : public GenericOp<GatedSkip> {
public:
  OpLayout layout(std::span<const Shape> inputs, std::size_t /*outputs*/) const override {
    return {inputs[0], {{"gain", {1}}}};
  }
  Setting::Map description() const override { return {{"type", {"gated_skip"}}}; }

  template <class T> void apply(const Forward<T>& pass) const {
    for (std::size_t row = 0; row < pass.output.rows; ++row) {
      for (std::size_t k = 0; k < pass.output.columns(); ++k) {
        pass.output.at(row)[k] =
            pass.inputs[0].at(row)[k] + *pass.weights * pass.inputs[1].at(row)[k];
      }
    }
  }

  template <class T> void reverse(const Forward<T>& pass, const Backward<T>& adjoints) const {
    for (std::size_t row = 0; row < pass.output.rows; ++row) {
      for (std::size_t k = 0; k < pass.output.columns(); ++k) {
        const T given = adjoints.output.at(row)[k];
        *adjoints.weights += given * pass.inputs[1].at(row)[k];
        adjoints.inputs[0].at(row)[k] = given;
        adjoints.inputs[1].at(row)[k] = *pass.weights * given;
      }
    }
  }
};

/// Each point becomes the weighted sum of its neighbours in the batch's graph.
class Aggregate : public GenericOp<Aggregate> {
public:
  OpLayout layout(std::span<const Shape> inputs, std::size_t /*outputs*/) const override {
    return {inputs[0]};
  }
  Setting::Map description() const override { return {{"type", {"aggregate"}}}; }
  std::size_t highest_order() const override { return 0; }
  bool mixes_points() const override { return true; }

  template <class T> void apply(const Forward<T>& pass) const {
    each_edge(pass, pass.output,
              [&](auto row, auto point, auto neighbour, auto /*edge*/, T weight) {
                pass.output.at(row)[point] += weight * pass.inputs[0].at(row)[neighbour];
              });
  }

  template <class T> void reverse(const Forward<T>& pass, const Backward<T>& adjoints) const {
    each_edge(pass, adjoints.inputs[0],
              [&](auto row, auto point, auto neighbour, auto edge, T weight) {
                const T given = adjoints.output.at(row)[point];
                adjoints.inputs[0].at(row)[neighbour] += weight * given;
                if (adjoints.edges != nullptr) {
                  adjoints.edges[edge] += given * pass.inputs[0].at(row)[neighbour];
                }
              });
  }

private:
  template <class T, class Visit>
  static void each_edge(const Forward<T>& pass, const Tile<T>& cleared, const Visit& visit) {
    const SparseGraph& graph = *pass.batch.graph;
    for (std::size_t row = 0; row < cleared.rows; ++row) {
      std::fill_n(cleared.at(row), cleared.points, T{0});
      for (std::size_t point = 0; point < pass.count; ++point) {
        for (std::size_t edge = graph.starts[point]; edge < graph.starts[point + 1]; ++edge) {
          visit(row, point, graph.neighbours[edge], edge, static_cast<T>(graph.weights[edge]));
        }
      }
    }
  }
};

} // namespace

BOOST_AUTO_TEST_SUITE(own_ops)

BOOST_AUTO_TEST_CASE(a_skip_connection_agrees_with_finite_differences) {
  Blueprint net;
  const auto first = net.layer(net.dense(Blueprint::input(), 5, Activation::tanh));
  const auto branch = net.dense(net.dense(first, 7, Activation::tanh), 5, Activation::tanh);
  net.output(net.layer(net.apply(std::make_shared<GatedSkip>(), {first, branch})));
  on_every_target([&] {
    const ProbeTerm term({laplacian});
    Trial trial(net, 2, 70);
    check(trial.jet_mismatch(term));
    check(trial.gradient_mismatch(term));
  });
}

BOOST_AUTO_TEST_CASE(random_graphs_of_sums_and_products_agree_with_finite_differences) {
  on_every_target([] {
    for (std::uint64_t seed = 0; seed < 8; ++seed) {
      const Random random(seed);
      Blueprint net;
      auto last = net.dense(Blueprint::input(), 3, Activation::tanh);
      for (std::uint64_t i = 0; i < 6; ++i) {
        const auto other = 1 + random.bits(2 * i) % last;
        const auto kind = random.bits(2 * i + 1) % 3;
        last = kind == 0   ? net.add(last, other)
               : kind == 1 ? net.multiply(last, other)
                           : net.dense(other, 3, Activation::sin);
      }
      net.output(last);
      const ProbeTerm term({laplacian, {{{2, 1}, 1}}});
      Trial trial(net, 2, 19);
      check(trial.jet_mismatch(term));
      check(trial.gradient_mismatch(term));
    }
  });
}

BOOST_AUTO_TEST_CASE(an_op_that_mixes_points_sees_the_whole_batch) {
  constexpr std::size_t points = 300; // More than a tile, and every edge reaches far.
  const auto graph = std::make_shared<SparseGraph>();
  graph->weights = uniform_values(points, 5);
  for (std::size_t point = 0; point < points; ++point) {
    graph->starts.push_back(point);
    graph->neighbours.push_back(points - 1 - point);
  }
  graph->starts.push_back(points);
  Blueprint net;
  const auto first = net.layer(net.dense(Blueprint::input(), 3, Activation::tanh));
  const auto mixed = net.apply(std::make_shared<Aggregate>(), {first});
  net.output(net.layer(net.dense(net.add(first, mixed), 3, Activation::tanh)));

  on_every_target([&] {
    const ProbeTerm term({});
    Trial trial(net, 2, points);
    trial.batch.graph = graph;
    check(trial.gradient_mismatch(term));

    std::vector<double> edges(points);
    trial.evaluator.loss(term, trial.batch, trial.weights, {.edges = edges});
    BOOST_TEST(mismatch(edges, finite_differences(graph->weights,
                                                  [&] { return trial.loss(term); })) < 1e-6);

    std::vector<double> last(3);
    std::vector<double> second(3);
    trial.evaluator.activations(trial.batch, {points - 2, 1}, trial.weights, first, last);
    trial.evaluator.activations(trial.batch, {1, 1}, trial.weights, mixed, second);
    BOOST_TEST(second[2] == graph->weights[1] * last[2]);
  });
}

BOOST_AUTO_TEST_SUITE_END()
