#include <strata/network.hpp>

namespace {

using namespace strata;

/// Doubles its input, but with a fault forgets to in the derivatives or on the way back.
class Doubling : public GenericOp<Doubling> {
public:
  explicit Doubling(std::string fault) : fault_(std::move(fault)) {}
  OpLayout layout(std::span<const Shape> inputs, std::size_t /*outputs*/) const override {
    return {inputs[0]};
  }
  Setting::Map description() const override { return {{"type", {"doubling"}}}; }

  template <class T> void apply(const Forward<T>& pass) const {
    scale(pass.inputs[0], pass.output, 2);
  }
  template <class T> void reverse(const Forward<T>& /*pass*/, const Backward<T>& adjoints) const {
    scale(adjoints.output, adjoints.inputs[0], fault_ == "gradient" ? 1 : 2);
  }

private:
  template <class T> void scale(const Tile<T>& from, const Tile<T>& to, int factor) const {
    for (std::size_t row = 0; row < to.rows; ++row) {
      for (std::size_t k = 0; k < to.columns(); ++k) {
        to.at(row)[k] =
            from.at(row)[k] * static_cast<T>(fault_ == "jets" && k >= to.points ? 1 : factor);
      }
    }
  }

  std::string fault_;
};

/// Multiplies by a learnt gain. With a fault it overwrites the gain's gradient, or leaves it out.
class Gain : public GenericOp<Gain> {
public:
  explicit Gain(std::string fault) : fault_(std::move(fault)) {}
  OpLayout layout(std::span<const Shape> inputs, std::size_t /*outputs*/) const override {
    return {inputs[0], {{"gain", {1}}}};
  }
  void initialise(const OpLayout& /*layout*/, const Random& /*random*/,
                  std::span<double> weights) const override {
    weights[0] = 1;
  }
  Setting::Map description() const override { return {{"type", {"gain"}}}; }
  bool gives_point_gradients() const override { return fault_ == "points"; }

  template <class T> void apply(const Forward<T>& pass) const {
    for (std::size_t row = 0; row < pass.output.rows; ++row) {
      for (std::size_t k = 0; k < pass.output.columns(); ++k) {
        pass.output.at(row)[k] = *pass.weights * pass.inputs[0].at(row)[k];
      }
    }
  }
  template <class T> void reverse(const Forward<T>& pass, const Backward<T>& adjoints) const {
    T sum = 0;
    for (std::size_t row = 0; row < pass.output.rows; ++row) {
      for (std::size_t k = 0; k < pass.output.columns(); ++k) {
        sum += adjoints.output.at(row)[k] * pass.inputs[0].at(row)[k];
        adjoints.inputs[0].at(row)[k] = *pass.weights * adjoints.output.at(row)[k];
      }
    }
    if (adjoints.weights != nullptr && fault_ != "unwritten") {
      *adjoints.weights = fault_ == "overwritten" ? sum : *adjoints.weights + sum;
    }
  }

private:
  std::string fault_;
};

struct FaultyNetwork : NetworkPlugin {
  static constexpr auto summary = "A network with an op of its own.";
  std::string fault = "none";

  void declare(Schema& schema) override { schema.add("fault", fault, "How to go wrong."); }

  void define(Blueprint& net) const override {
    const auto hidden = net.dense(Blueprint::input(), 4, Activation::tanh);
    const auto doubled = net.apply(std::make_shared<Doubling>(fault), {hidden});
    net.output(net.layer(net.apply(std::make_shared<Gain>(fault), {doubled})));
  }
};

} // namespace

STRATA_PLUGIN("fake.network", FaultyNetwork);
