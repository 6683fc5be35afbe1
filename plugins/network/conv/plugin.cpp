#include "ops.hpp"

#include <strata/network.hpp>

#include <cmath>

namespace conv {
namespace {

using namespace strata;

void he_uniform(const Random& random, std::span<double> matrix, std::span<double> bias) {
  const double reach =
      std::sqrt(6 * static_cast<double>(bias.size()) / static_cast<double>(matrix.size()));
  for (std::size_t i = 0; i < matrix.size(); ++i) {
    matrix[i] = reach * (2 * random.uniform(i) - 1);
  }
}

struct Conv : NetworkPlugin {
  static constexpr auto summary =
      "A convolutional network with ReLU, max pooling and dense layers.";
  static constexpr auto details = "Each convolution and each dense layer is a layer, and a pooling "
                                  "belongs to the one after it. "
                                  "Convolutions keep the image's size, and a pooling halves it.";
  static constexpr auto example =
      "layers = [8, \"pool\", 16, \"pool\", 32, 32, \"pool\"]\ndense = [64]";

  std::vector<Setting> layers;
  std::vector<std::size_t> dense;
  std::size_t kernel = 3;
  std::string padding = "zero";
  bool residual = false;

  void declare(Schema& schema) override {
    schema
        .add("layers", layers, "Each convolution's number of channels, with \"pool\" between them.")
        .required();
    schema.add("dense", dense, "The widths of the dense layers that follow.").within(1, 65536);
    schema.add("kernel", kernel, "The side of a filter, which is odd.").within(1, 15);
    schema.add("padding", padding, "What lies beyond an image's edge.")
        .one_of({"zero", "circular"});
    schema.add("residual", residual,
               "A convolution with as many channels as the one before it adds its input.");
  }

  void outline(Network& network) const override {
    NetworkPlugin::outline(network);
    network.methods = {std::string("The networks were convolutional") +
                       (residual ? " and residual" : "") +
                       ", with ReLU, filters of side {kernel}, the channels and poolings {layers}" +
                       (dense.empty() ? "." : ", and dense layers of width {dense}.")};
  }

  void define(Blueprint& net) const override {
    if (kernel % 2 == 0) {
      throw ParameterError("kernel", "A filter's side must be odd, so that it has a middle.");
    }
    auto node = Blueprint::input();
    std::int64_t before = 0;
    for (const Setting& layer : layers) {
      const auto* channels = layer.as<std::int64_t>();
      if (layer == Setting{"pool"}) {
        node = net.apply(pooling(), {node});
      } else if (channels != nullptr && *channels >= 1 && *channels <= 4096) {
        const auto result =
            net.apply(convolution(*channels, kernel, padding == "circular"), {node});
        node = net.layer(residual && *channels == before ? net.add(node, result) : result);
        before = *channels;
      } else {
        throw ParameterError("layers[" + std::to_string(&layer - layers.data()) + "]",
                             "A layer is \"pool\", or a number of channels from 1 to 4096.");
      }
    }
    for (const std::size_t width : dense) {
      node = net.layer(net.apply(dense_op({width, Activation::relu, true, he_uniform}), {node}));
    }
    net.output(node);
  }
};

} // namespace
} // namespace conv

STRATA_PLUGIN("network.conv", conv::Conv);
