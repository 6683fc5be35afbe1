#include "convolution.hpp"

#include "projection.hpp"

#include <strata/core/error.hpp>
#include <strata/networks/ops.hpp>

#include <cmath>
#include <numeric>

namespace gcn {
namespace {

using namespace strata;

/// A pass's scratch rows, by their use.
template <class T> struct Scratch {
  static std::size_t rows(std::size_t units) { return 3 * padded(units) + 2; }

  explicit Scratch(const Forward<T>& pass)
      : left(pass.scratch.at(0)), right(pass.scratch.at(1)), sent(part(pass, 0)),
        own(part(pass, 1)), summed(part(pass, 2)) {}

  static VertexRows<T> part(const Forward<T>& pass, std::size_t index) {
    const std::size_t width = padded(pass.output.rows);
    return {pass.scratch.at(2 + index * width), pass.count, width};
  }

  T *left, *right;    ///< D^-α and D^-β.
  VertexRows<T> sent; ///< G = D^-β XW, which the backward pass needs too.
  VertexRows<T> own, summed;
};

class ConvolutionOp : public GenericOp<ConvolutionOp> {
public:
  explicit ConvolutionOp(Convolution layer)
      : layer_(std::move(layer)), beta_(layer_.aggregation == "symmetric" ? 0.5 : 0),
        alpha_(layer_.aggregation == "mean" ? 1 : beta_) {}

  OpLayout layout(std::span<const Shape> inputs, std::size_t outputs) const override {
    const std::size_t units = layer_.units == 0 ? outputs : layer_.units;
    OpLayout made{{units}, {{"bias", {units}}, {"weight", {inputs[0].size(), units}}}};
    if (layer_.self_weights) {
      made.tensors.push_back({"self_weight", {inputs[0].size(), units}});
    }
    return made;
  }

  void initialise(const OpLayout& layout, const Random& random,
                  std::span<double> weights) const override {
    const auto& sides = layout.tensors[1].dimensions;
    glorot_uniform(random, sides[0] + sides[1], weights);
    std::ranges::fill(weights.first(sides[1]), 0); // The bias.
  }

  Setting::Map description() const override {
    return {{"type", {"graph_convolution"}},
            {"aggregation", {layer_.aggregation}},
            {"activation", {layer_.units == 0 ? "linear" : "relu"}}};
  }

  std::size_t highest_order() const override { return 0; }
  bool mixes_points() const override { return true; }
  bool follows_edges() const override { return layer_.aggregation != "none"; }
  bool reads_sparse_inputs() const override { return true; }
  std::size_t scratch_rows(std::span<const Shape> /*inputs*/, const Shape& output,
                           const Channels& /*channels*/) const override {
    return Scratch<float>::rows(output.size());
  }

  template <class T> void apply(const Forward<T>& pass) const {
    if (!pass.batch.graph) {
      throw Error("The network follows a graph's edges, but the problem has no graph.");
    }
    const Scratch<T> space(pass);
    const std::size_t units = pass.output.rows;
    const Projection<T> projection(pass, layer_.dropout, layer_.layer);
    normalise(*pass.batch.graph, space);
    projection.forward(pass.weights + units, space.sent);
    space.sent.scale(space.right);
    aggregate(*pass.batch.graph, space.sent, space.summed);
    space.summed.scale(space.left);
    if (layer_.self_weights) {
      projection.forward(pass.weights + self_offset(pass), space.own);
      std::transform(space.own[0], space.own[pass.count], space.summed[0], space.summed[0],
                     std::plus());
    }
    space.summed.write(pass.output);
    const T floor = layer_.units == 0 ? -std::numeric_limits<T>::infinity() : 0;
    for (std::size_t unit = 0; unit < units; ++unit) {
      std::for_each_n(pass.output.at(unit), pass.output.points,
                      [floor, bias = pass.weights[unit]](T& z) { z = std::max(z + bias, floor); });
    }
  }

  template <class T> void reverse(const Forward<T>& pass, const Backward<T>& adjoints) const {
    const Scratch<T> space(pass);
    const std::size_t units = pass.output.rows;
    for (std::size_t unit = 0; unit < units; ++unit) {
      T* z = adjoints.output.at(unit);
      if (layer_.units > 0) {
        std::transform(z, z + pass.count, pass.output.at(unit), z,
                       [](T adjoint, T value) { return value > 0 ? adjoint : T{0}; });
      }
      if (adjoints.weights != nullptr) {
        adjoints.weights[unit] += std::reduce(z, z + pass.count);
      }
    }
    space.own.read(adjoints.output);
    const Tile<T>& input = adjoints.inputs[0];
    std::fill_n(input.data, input.rows * input.pitch, T{0});
    const Projection<T> projection(pass, layer_.dropout, layer_.layer);
    const auto back = [&](std::size_t offset, const VertexRows<T>& from) {
      projection.backward(pass.weights + offset, from,
                          adjoints.weights != nullptr ? adjoints.weights + offset : nullptr,
                          adjoints);
    };
    if (layer_.self_weights) {
      back(self_offset(pass), space.own);
    }
    space.own.scale(space.left);
    aggregate(*pass.batch.graph, space.own, space.summed);
    if (adjoints.edges != nullptr && follows_edges()) {
      add_edge_gradient(*pass.batch.graph, space, adjoints.edges);
    }
    space.summed.scale(space.right);
    back(units, space.summed);
    projection.undrop(input);
  }

private:
  template <class T> static std::size_t self_offset(const Forward<T>& pass) {
    return pass.output.rows * (1 + pass.shapes[0].size());
  }

  static double degree(const SparseGraph& graph, std::size_t vertex) {
    const double* weights = graph.weights.data();
    return std::reduce(weights + graph.starts[vertex], weights + graph.starts[vertex + 1],
                       1 + (graph.outside.empty() ? 0 : graph.outside[vertex]));
  }

  template <class T> void normalise(const SparseGraph& graph, const Scratch<T>& space) const {
    for (std::size_t vertex = 0; vertex < space.sent.vertices; ++vertex) {
      const T inverse = alpha_ > 0 ? 1 / static_cast<T>(degree(graph, vertex)) : 1;
      space.right[vertex] = beta_ > 0 ? std::sqrt(inverse) : 1;
      space.left[vertex] = beta_ > 0 ? space.right[vertex] : inverse;
    }
  }

  /// to = (A + I) · from, which is its own transpose.
  template <class T>
  void aggregate(const SparseGraph& graph, const VertexRows<T>& from,
                 const VertexRows<T>& to) const {
    if (follows_edges()) {
      gather<T>(
          graph,
          [weights = graph.weights.data()](std::size_t edge) {
            return static_cast<T>(weights[edge]);
          },
          1, from, to);
    } else {
      std::copy(from[0], from[from.vertices], to[0]);
    }
  }

  /// With U = D^-α · the adjoint, an edge from p to q has the slope U_p · G_q, and through p's
  /// degree −(α U_p · ((A + I) G)_p + β ((A + I) U)_p · G_p) / d_p.
  template <class T>
  void add_edge_gradient(const SparseGraph& graph, const Scratch<T>& space, T* edges) const {
    const auto dot = [&](const T* a, const T* b) {
      return std::transform_reduce(a, a + space.sent.width, b, T{0});
    };
    for (std::size_t p = 0; p < space.sent.vertices; ++p) {
      double received = dot(space.own[p], space.sent[p]);
      for (std::size_t edge = graph.starts[p]; edge < graph.starts[p + 1]; ++edge) {
        const T direct = dot(space.own[p], space.sent[graph.neighbours[edge]]);
        edges[edge] += direct;
        received += graph.weights[edge] * direct;
      }
      const auto through_degree = static_cast<T>(
          (alpha_ * received + beta_ * dot(space.summed[p], space.sent[p])) / degree(graph, p));
      std::for_each(edges + graph.starts[p], edges + graph.starts[p + 1],
                    [&](T& slope) { slope -= through_degree; });
    }
  }

  Convolution layer_;
  double beta_, alpha_;
};

} // namespace

std::shared_ptr<const Op> convolution_op(Convolution convolution) {
  return std::make_shared<ConvolutionOp>(std::move(convolution));
}

} // namespace gcn
