#include <strata/network.hpp>

#include <numbers>

namespace {

using namespace strata;
using Node = Blueprint::Node;

struct Mlp : NetworkPlugin {
  static constexpr auto summary = "A fully connected network: plain, residual or gated.";
  static constexpr auto details =
      "The first layer is always σ(Wx + b). Each later one takes h to σ(Wh + b) if `block` is "
      "\"plain\", and to h + σ(W′σ(Wh + b) + b′) if \"residual\". \"gated\" is the modified MLP: "
      "two more maps U and V of the input are mixed as (1 − z)·U + z·V, with z = σ(Wh + b), in "
      "every layer. Fourier features and the maps U and V belong to layer 1.";
  static constexpr auto example = "width = 20\ndepth = 4";

  std::size_t width = 20;
  std::size_t depth = 4;
  std::string activation = "tanh";
  std::string block = "plain";
  std::size_t fourier_features = 0;
  double fourier_scale = 2;

  void declare(Schema& schema) override {
    schema.add("width", width, "Neurons in each hidden layer.").within(1, 4096);
    schema.add("depth", depth, "The number of hidden layers. A linear output follows them.")
        .within(1, 100);
    schema.add("activation", activation, "The hidden layers' σ.").one_of(activation_names());
    schema.add("block", block, "The form of a layer.").one_of({"plain", "residual", "gated"});
    schema
        .add("fourier_features", fourier_features,
             "Fixed random waves, each a sine and a cosine, to take in place of the inputs.")
        .at_most(2048);
    schema
        .add("fourier_scale", fourier_scale,
             "The standard deviation of their wave numbers, in radians over half of the domain.")
        .positive();
  }

  void outline(Network& network) const override {
    NetworkPlugin::outline(network);
    network.methods = {"The networks were fully connected, with {depth} {block} hidden layers of "
                       "{width} {activation} units."};
    if (fourier_features > 0) {
      network.methods.emplace_back("Their inputs were {fourier_features} random Fourier features "
                                   "of scale {fourier_scale} (Tancik et al. 2020).");
      network.citations = {"Tancik, M. et al. (2020). Fourier features let networks learn high "
                           "frequency functions in low dimensional domains. NeurIPS."};
    }
  }

  /// Two neighbouring units share a wave vector, a quarter turn apart.
  Node waves(Blueprint& net) const {
    const auto initialise = [scale = fourier_scale](const Random& random, std::span<double> matrix,
                                                    std::span<double> bias) {
      const std::size_t inputs = matrix.size() / bias.size();
      for (std::size_t unit = 0; unit < bias.size(); ++unit) {
        const std::size_t wave = unit / 2;
        for (std::size_t input = 0; input < inputs; ++input) {
          matrix[unit * inputs + input] = scale * random.normal(wave * inputs + input);
        }
        bias[unit] = unit % 2 == 0 ? 0 : std::numbers::pi / 2;
      }
    };
    return net.apply(dense_op({.units = 2 * fourier_features,
                               .activation = Activation::sin,
                               .trainable = false,
                               .initialise = initialise}),
                     {Blueprint::input()});
  }

  void define(Blueprint& net) const override {
    const auto dense = [&](Node from) {
      return net.dense(from, width, activation_named(activation));
    };
    Node node = fourier_features > 0 ? waves(net) : Blueprint::input();
    const Node base = block == "gated" ? dense(node) : 0;
    const Node reach = block == "gated" ? net.subtract(dense(node), base) : 0;
    for (std::size_t layer = 0; layer < depth; ++layer) {
      if (block == "gated") {
        node = net.add(base, net.multiply(dense(node), reach));
      } else {
        node = block == "residual" && layer > 0 ? net.add(node, dense(dense(node))) : dense(node);
      }
      net.layer(node);
    }
    net.output(node);
  }
};

} // namespace

STRATA_PLUGIN("network.mlp", Mlp);
