#include "sdk/solvers/random_feature/piecewise_op.hpp"

#include "sdk/expression/functions.hpp"

#include <strata/core/error.hpp>

namespace strata::random_feature {
namespace {

/// Returns `numbers` as a list for an op's description.
Setting to_setting(std::span<const double> numbers) {
  Setting::List list;
  for (const double number : numbers) {
    list.push_back({number});
  }
  return {list};
}

/// The op of `make_piecewise_op`. Its type in a model file is "pieces".
class PiecewiseOp : public GenericOp<PiecewiseOp> {
public:
  PiecewiseOp(Decomposition decomposition, std::vector<std::optional<Interval>> periods)
      : decomposition_(std::move(decomposition)), periods_(std::move(periods)) {}

  OpLayout layout(std::span<const Shape> inputs, std::size_t output_count) const override {
    const SineFeatures& features = *decomposition_.features;
    if (inputs.size() != 1 || inputs[0].size() != features.get_dimension_count()) {
      const std::string expected = std::to_string(features.get_dimension_count());
      throw Error(ErrorCode::shape_mismatch,
                  "The op `pieces` takes one input, with " + expected + " coordinates.",
                  {{"expected", expected}});
    }
    return {
        .output = {output_count},
        .tensors = {{"weight", {decomposition_.subdomains.size(), output_count, features.size()}}},
        .is_fixed = true};
  }

  Setting::Map description() const override {
    const std::size_t dimension_count = decomposition_.features->get_dimension_count();
    Setting::List subdomains;
    for (const auto& [box, region_mask] : decomposition_.subdomains) {
      subdomains.push_back(
          {Setting::Map{{"low", to_setting(std::span(box.low).first(dimension_count))},
                        {"high", to_setting(std::span(box.high).first(dimension_count))},
                        {"sides", {std::int64_t{region_mask}}}}});
    }
    Setting::List predicates;
    for (const Expr& predicate : decomposition_.region_predicates) {
      predicates.push_back({format_formula(predicate)});
    }
    Setting::List periodic_flags;
    for (const auto& period : periods_) {
      periodic_flags.push_back({period.has_value()});
    }
    return {{"type", {"pieces"}},
            {"frequencies", to_setting(decomposition_.features->get_frequencies())},
            {"periodic", {periodic_flags}},
            {"borders", {predicates}},
            {"pieces", {subdomains}}};
  }

  void apply(const Forward<double>& pass) const {
    const std::size_t weight_count =
        decomposition_.subdomains.size() * pass.output.rows * decomposition_.features->size();
    // Each channel is a linear combination of derivatives.
    std::vector<Derivative> derivatives;
    for (std::size_t channel = 0; channel < pass.channels.size(); ++channel) {
      for (const auto& [derivative, coefficient] : pass.channels[channel]) {
        derivatives.push_back(derivative);
      }
    }
    const auto values = decomposition_.evaluate({pass.weights, weight_count},
                                                wrap_positions(pass.inputs[0]), derivatives);
    auto it = values.begin();
    for (std::size_t channel = 0; channel < pass.channels.size(); ++channel) {
      arma::mat sum(pass.output.points, pass.output.rows);
      for (const auto& [derivative, coefficient] : pass.channels[channel]) {
        sum += coefficient * *it++;
      }
      for (std::size_t output = 0; output < sum.n_cols; ++output) {
        std::copy_n(sum.colptr(output), sum.n_rows, pass.output.at(output, channel));
      }
    }
  }

  /// Throws Error: the weights nearly cancel, which single precision could not resolve.
  static void apply(const Forward<float>& /*pass*/) {
    throw Error(ErrorCode::type_mismatch, "A model in pieces is evaluated in float64 only.");
  }

  /// Throws Error: the op has no gradient.
  template <class T>
  void reverse(const Forward<T>& /*pass*/, const Backward<T>& /*adjoints*/) const {
    throw Error(ErrorCode::type_mismatch, "A model in pieces is not trained by gradients.");
  }

private:
  /// Returns `inputs` as points × coordinates, with periodic coordinates reduced to their ranges.
  arma::mat wrap_positions(const Tile<double>& inputs) const {
    arma::mat positions(inputs.points, inputs.rows);
    for (std::size_t axis = 0; axis < inputs.rows; ++axis) {
      std::copy_n(inputs.at(axis), inputs.points, positions.colptr(axis));
      if (const std::optional<Interval>& period = periods_[axis]) {
        const double length = period->high - period->low;
        positions.col(axis) -= length * arma::floor((positions.col(axis) - period->low) / length);
      }
    }
    return positions;
  }

  Decomposition decomposition_;
  std::vector<std::optional<Interval>> periods_;
};

} // namespace

std::shared_ptr<const Op> make_piecewise_op(Decomposition decomposition,
                                            std::vector<std::optional<Interval>> periods) {
  return std::make_shared<PiecewiseOp>(std::move(decomposition), std::move(periods));
}

} // namespace strata::random_feature
