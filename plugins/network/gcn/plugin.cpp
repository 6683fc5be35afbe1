#include "convolution.hpp"

#include <strata/network.hpp>

namespace {

struct Gcn : strata::NetworkPlugin {
  static constexpr auto summary = "A graph convolutional network, on sparse edges and features.";
  static constexpr auto details = "A layer is ReLU(ÂXW + XW_self + b), after Kipf and Welling "
                                  "(2017). Each vertex counts once among its own neighbours.";
  static constexpr auto example = "width = 16\ndepth = 1\ndropout = 0.5";

  std::size_t width = 16;
  std::size_t depth = 1;
  std::string aggregation = "symmetric";
  bool self_weights = false;
  bool head = false;
  double dropout = 0;

  void declare(strata::Schema& schema) override {
    schema.add("width", width, "Neurons in each hidden layer.").within(1, 4096);
    schema.add("depth", depth, "Hidden layers, before one more that gives the classes.")
        .within(1, 64);
    schema
        .add(
            "aggregation", aggregation,
            "How Â weighs an edge: by 1 / √ of both ends' degrees, by 1 / the receiver's, or by 1.")
        .one_of({"symmetric", "mean", "sum"});
    schema.add("self_weights", self_weights, "Give a vertex's own features weights of their own.");
    schema.add("head", head, "The classes come from a linear map that follows no edges.");
    schema.add("dropout", dropout, "The share of every layer's inputs that a training step drops.")
        .within(0, 0.99);
  }

  void outline(strata::Network& network) const override {
    NetworkPlugin::outline(network);
    network.methods = {
        "The networks were graph convolutional (Kipf and Welling 2017), of depth {depth} and width "
        "{width}, with {aggregation} aggregation and a dropout of {dropout}."};
    network.citations = {"Kipf, T. N. and Welling, M. (2017). Semi-supervised classification with "
                         "graph convolutional networks. ICLR."};
  }

  void define(strata::Blueprint& net) const override {
    auto node = strata::Blueprint::input();
    for (std::size_t layer = 0; layer < depth; ++layer) {
      node = net.layer(net.apply(
          gcn::convolution_op({width, aggregation, self_weights, dropout, layer}), {node}));
    }
    net.apply(gcn::convolution_op(
                  {0, head ? "none" : aggregation, self_weights && !head, dropout, depth}),
              {node});
  }
};

} // namespace

STRATA_PLUGIN("network.gcn", Gcn);
