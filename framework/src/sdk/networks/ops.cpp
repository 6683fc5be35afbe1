#include "sdk/networks/kernel/jets.hpp"

#include <strata/core/error.hpp>
#include <strata/core/products.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

namespace strata {
namespace {

template <class T> Rows<const T> read(const Tile<T>& tile) {
  return {tile.data, tile.rows, tile.pitch};
}

template <class T> Rows<T> write(const Tile<T>& tile) {
  return {tile.data, tile.rows, tile.pitch};
}

Shape common_shape(std::span<const Shape> inputs, std::size_t expected, const char* type) {
  if (inputs.size() != expected) {
    throw Error(ErrorCode::shape_mismatch,
                fmt::format("'{}' takes {} inputs, not {}.", type, expected, inputs.size()));
  }
  for (const Shape& shape : inputs) {
    if (shape != inputs[0]) {
      throw Error(ErrorCode::shape_mismatch,
                  fmt::format("'{}' needs inputs of one size, but has {} and {} neurons.", type,
                              inputs[0].size(), shape.size()));
    }
  }
  return inputs[0];
}

class DenseOp : public GenericOp<DenseOp> {
public:
  explicit DenseOp(Dense dense) : dense_(std::move(dense)) {}

  OpLayout layout(std::span<const Shape> inputs, std::size_t outputs) const override {
    const std::size_t units = dense_.units == 0 ? outputs : dense_.units;
    return {.output = {units},
            .tensors = {{"weight", {units, common_shape(inputs, 1, "dense").size()}},
                        {"bias", {units}}},
            .is_fixed = !dense_.trainable};
  }

  void initialise(const OpLayout& layout, const Random& random,
                  std::span<double> weights) const override {
    const auto& sides = layout.tensors[0].dimensions;
    const auto matrix = weights.first(sides[0] * sides[1]);
    if (dense_.initialise) {
      return dense_.initialise(random, matrix, weights.last(sides[0]));
    }
    glorot_uniform(random, sides[0] + sides[1], matrix);
  }

  Setting::Map description() const override {
    return {{"type", {"dense"}},
            {"activation", {activation_names()[static_cast<std::size_t>(dense_.activation)]}},
            {"trainable", {dense_.trainable}}};
  }

  std::size_t highest_order() const override {
    return dense_.activation == Activation::relu ? 1 : max_order;
  }

  bool gives_point_gradients() const override { return true; }

  std::size_t scratch_rows(std::span<const Shape> /*inputs*/, const Shape& output,
                           const Channels& channels) const override {
    return kernel::is_fused(dense_.activation, channels) ? 0 : output.size();
  }

  template <class T> void apply(const Forward<T>& pass) const {
    const Tile<T>& input = pass.inputs[0];
    const Tile<T>& z = pass.scratch.rows > 0 ? pass.scratch : pass.output;
    multiply<T>({pass.weights, input.rows, 1}, read(input), write(z), z.columns());
    const T* bias = pass.weights + z.rows * input.rows;
    kernel::run(kernel::Activate<T>{dense_.activation, pass.channels, bias, z, pass.output});
  }

  template <class T> void reverse(const Forward<T>& pass, const Backward<T>& adjoints) const {
    const Tile<T>& input = pass.inputs[0];
    const Tile<T>& z = adjoints.output;
    T* gradient = adjoints.weights;
    kernel::run(
        kernel::ReverseActivate<T>{dense_.activation, pass.channels, pass.scratch, pass.output, z,
                                   gradient != nullptr ? gradient + z.rows * input.rows : nullptr});
    if (gradient != nullptr) {
      add_row_products<T>(read(z), read(input), {gradient, z.rows, input.rows}, z.columns());
    }
    if (adjoints.by_point) {
      kernel::run(kernel::PointGradients<T>{z, input, adjoints.by_point});
    }
    if (adjoints.inputs[0]) {
      multiply<T>({pass.weights, 1, input.rows}, read(z), write(adjoints.inputs[0]), z.columns());
    }
  }

private:
  Dense dense_;
};

class AddOp : public GenericOp<AddOp> {
public:
  explicit AddOp(std::vector<double> weights) : weights_(std::move(weights)) {}

  OpLayout layout(std::span<const Shape> inputs, std::size_t /*outputs*/) const override {
    return {common_shape(inputs, weights_.size(), "add")};
  }

  Setting::Map description() const override {
    Setting::List weights;
    for (const double weight : weights_) {
      weights.push_back({weight});
    }
    return {{"type", {"add"}}, {"weights", {weights}}};
  }

  template <class T> void apply(const Forward<T>& pass) const {
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      kernel::run(
          kernel::Scale<T>{pass.inputs[i], pass.output, static_cast<T>(weights_[i]), i > 0});
    }
  }

  template <class T> void reverse(const Forward<T>& /*pass*/, const Backward<T>& adjoints) const {
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      if (adjoints.inputs[i]) {
        kernel::run(kernel::Scale<T>{adjoints.output, adjoints.inputs[i],
                                     static_cast<T>(weights_[i]), false});
      }
    }
  }

private:
  std::vector<double> weights_;
};

class MultiplyOp : public GenericOp<MultiplyOp> {
public:
  OpLayout layout(std::span<const Shape> inputs, std::size_t /*outputs*/) const override {
    return {common_shape(inputs, 2, "multiply")};
  }

  Setting::Map description() const override { return {{"type", {"multiply"}}}; }

  template <class T> void apply(const Forward<T>& pass) const {
    kernel::run(
        kernel::JetProduct<T>{pass.channels, pass.inputs[0], pass.inputs[1], pass.output, false});
  }

  template <class T> void reverse(const Forward<T>& pass, const Backward<T>& adjoints) const {
    for (std::size_t i = 0; i < 2; ++i) {
      if (adjoints.inputs[i]) {
        kernel::run(kernel::JetProduct<T>{pass.channels, adjoints.output, pass.inputs[1 - i],
                                          adjoints.inputs[i], true});
      }
    }
  }
};

class ConcatenateOp : public GenericOp<ConcatenateOp> {
public:
  OpLayout layout(std::span<const Shape> inputs, std::size_t /*outputs*/) const override {
    return {{std::ranges::fold_left(std::views::transform(inputs, &Shape::size), std::size_t{0},
                                    std::plus())}};
  }

  Setting::Map description() const override { return {{"type", {"concatenate"}}}; }

  template <class T> void apply(const Forward<T>& pass) const {
    std::size_t next = 0;
    for (const Tile<T>& input : pass.inputs) {
      for (std::size_t row = 0; row < input.rows; ++row) {
        std::copy_n(input.at(row), input.columns(), pass.output.at(next++));
      }
    }
  }

  template <class T> void reverse(const Forward<T>& pass, const Backward<T>& adjoints) const {
    std::size_t first = 0;
    for (const auto& [input, adjoint] : std::views::zip(pass.inputs, adjoints.inputs)) {
      for (std::size_t row = 0; row < adjoint.rows; ++row) {
        std::copy_n(adjoints.output.at(first + row), adjoint.columns(), adjoint.at(row));
      }
      first += input.rows;
    }
  }
};

} // namespace

const std::vector<std::string>& activation_names() {
  static const std::vector<std::string> names{"linear", "tanh", "sin",      "sigmoid",
                                              "silu",   "gelu", "softplus", "relu"};
  return names;
}

Activation activation_named(const std::string& name) {
  const auto& names = activation_names();
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    throw Error(ErrorCode::unknown_name,
                fmt::format("There is no activation '{}'. {}", name, suggest(name, names)));
  }
  return static_cast<Activation>(found - names.begin());
}

void glorot_uniform(const Random& random, std::size_t sides, std::span<double> weights) {
  const double reach = std::sqrt(6 / static_cast<double>(sides));
  for (std::size_t i = 0; i < weights.size(); ++i) {
    weights[i] = reach * (2 * random.uniform(i) - 1);
  }
}

std::shared_ptr<const Op> dense_op(Dense dense) {
  return std::make_shared<DenseOp>(std::move(dense));
}

std::shared_ptr<const Op> add_op(std::vector<double> weights) {
  return std::make_shared<AddOp>(std::move(weights));
}

std::shared_ptr<const Op> multiply_op() {
  return std::make_shared<MultiplyOp>();
}

std::shared_ptr<const Op> concatenate_op() {
  return std::make_shared<ConcatenateOp>();
}

} // namespace strata
