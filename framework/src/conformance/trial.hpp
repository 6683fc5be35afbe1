#pragma once

// Holds the evaluator's derivatives against finite differences.

#include <strata/networks/evaluator.hpp>

#include <algorithm>
#include <cmath>
#include <mutex>

namespace strata {

inline std::vector<double> uniform_values(std::size_t count, std::uint64_t seed, double reach = 1) {
  std::vector<double> values(count);
  for (std::size_t i = 0; i < count; ++i) {
    values[i] = reach * (2 * Random(seed).uniform(i) - 1);
  }
  return values;
}

/// The largest difference, as a share of the largest expected value.
template <class A, class B> double mismatch(const A& found, const B& expected) {
  double worst = 0;
  double largest = 0;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found.size() != expected.size() || !std::isfinite(found[i] - expected[i])) {
      return INFINITY;
    }
    worst = std::max<double>(worst, std::abs(found[i] - expected[i]));
    largest = std::max<double>(largest, std::abs(expected[i]));
  }
  return worst == 0 ? 0 : worst / largest;
}

/// Central differences of `function` in each of `values`, which it reads.
inline std::vector<double> finite_differences(std::vector<double>& values,
                                              const std::function<double()>& function) {
  constexpr double step = 1e-5;
  std::vector<double> derivatives;
  for (double& value : values) {
    const double kept = value;
    value = kept + step;
    const double above = function();
    value = kept - step;
    derivatives.push_back((above - function()) / (2 * step));
    value = kept;
  }
  return derivatives;
}

/// Σ over channels c of (c + 1) · (the first output's channel)² / 2. It also keeps what it was
/// shown.
class ProbeTerm : public Term {
public:
  explicit ProbeTerm(const std::vector<Channel>& wanted) { channels = Channels(wanted); }

  void draw(const Random& /*random*/, std::uint64_t /*step*/, std::size_t /*points*/,
            Batch& /*batch*/) const override {}
  double loss(const Outputs<float>& outputs) const override { return probe(outputs); }
  double loss(const Outputs<double>& outputs) const override { return probe(outputs); }

  /// Its one residual is the plain sum of the channels, which serves to test Jacobians.
  void residual(const Outputs<double>& outputs, std::size_t /*which*/,
                double* values) const override {
    std::fill_n(values, outputs.count, 0.0);
    for (std::size_t c = 0; c < channels.size(); ++c) {
      std::transform(values, values + outputs.count, outputs.values.at(0, c), values, std::plus());
      if (outputs.adjoint) {
        std::fill_n(outputs.adjoint.at(0, c), outputs.adjoint.points, 0.0);
        std::fill_n(outputs.adjoint.at(0, c), outputs.count, 1.0);
      }
    }
  }

  mutable std::vector<std::vector<double>> seen; ///< By channel and point.

private:
  template <class T> double probe(const Outputs<T>& outputs) const {
    static std::mutex mutex; // Cores may share a batch.
    const std::scoped_lock lock(mutex);
    seen.resize(channels.size());
    double total = 0;
    for (std::size_t c = 0; c < channels.size(); ++c) {
      seen[c].resize(outputs.batch.points);
      for (std::size_t p = 0; p < outputs.values.points; ++p) {
        const double value = p < outputs.count ? outputs.values.at(0, c)[p] : 0;
        total += static_cast<double>(c + 1) * value * value / 2;
        if (p < outputs.count) {
          seen[c][outputs.first + p] = value;
        }
        if (outputs.adjoint) {
          outputs.adjoint.at(0, c)[p] = static_cast<T>(static_cast<double>(c + 1) * value);
        }
      }
    }
    return total;
  }
};

/// How far derivatives are from finite differences, in each precision.
struct Mismatch {
  double in_double = 0, in_float = 0;
};

/// A network with random weights at random points.
struct Trial {
  Trial(std::shared_ptr<const Architecture> built, Batch points)
      : network(std::move(built)), weights(uniform_values(network->weights(), 1, 0.7)),
        batch(std::move(points)), evaluator(network) {}
  Trial(const Blueprint& blueprint, std::size_t inputs, std::size_t points)
      : Trial(std::make_shared<Architecture>(blueprint, Shape{inputs}, 1),
              {points, uniform_values(inputs * points, 2)}) {}

  double loss(const Term& term) { return evaluator.loss(term, batch, weights); }

  template <class T>
  std::vector<T> gradient(const Term& term, const GradientPlaces* places = nullptr) {
    const std::vector<T> converted(weights.begin(), weights.end());
    std::vector<T> derivatives(weights.size());
    Evaluator<T>(network).loss(term, batch, converted, {.weights = derivatives, .places = places});
    return derivatives;
  }

  Mismatch gradient_mismatch(const Term& term) {
    const auto expected = finite_differences(weights, [&] { return loss(term); });
    return {mismatch(gradient<double>(term), expected), mismatch(gradient<float>(term), expected)};
  }

  /// The derivative of a channel along a coordinate, by central differences.
  std::vector<double> derivative_of(const ProbeTerm& term, std::size_t channel,
                                    std::size_t coordinate) {
    constexpr double step = 1e-5;
    std::vector<double> derivatives(batch.points);
    for (const double sign : {1, -1}) {
      Batch moved = batch;
      for (std::size_t p = 0; p < batch.points; ++p) {
        moved.inputs[coordinate * batch.points + p] += sign * step;
      }
      evaluator.loss(term, moved, weights);
      for (std::size_t p = 0; p < batch.points; ++p) {
        derivatives[p] += sign * term.seen[channel][p] / (2 * step);
      }
    }
    return derivatives;
  }

  /// Each channel must be the derivative of the one below it, and so on down to the plain value.
  Mismatch jet_mismatch(const ProbeTerm& term) {
    Mismatch worst;
    for (std::size_t channel = 1; channel < term.channels.size(); ++channel) {
      std::vector<double> expected(batch.points);
      for (const auto& [derivative, weight] : term.channels[channel]) {
        Derivative lower = derivative;
        const std::size_t axis = std::ranges::max_element(lower) - lower.begin();
        --lower[axis];
        const auto derivatives = derivative_of(term, term.channels.index({{lower, 1}}), axis);
        for (std::size_t p = 0; p < batch.points; ++p) {
          expected[p] += weight * derivatives[p];
        }
      }
      loss(term);
      worst.in_double = std::max(worst.in_double, mismatch(term.seen[channel], expected));
      evaluate_in_float(term);
      worst.in_float = std::max(worst.in_float, mismatch(term.seen[channel], expected));
    }
    return worst;
  }

  void evaluate_in_float(const Term& term) const {
    Evaluator<float>(network).loss(term, batch, std::vector<float>(weights.begin(), weights.end()));
  }

  std::shared_ptr<const Architecture> network;
  std::vector<double> weights;
  Batch batch;
  Evaluator<double> evaluator;
};

inline Blueprint mlp(const std::vector<std::size_t>& widths, Activation activation) {
  Blueprint net;
  auto node = Blueprint::input();
  for (const std::size_t width : widths) {
    node = net.layer(net.dense(node, width, activation));
  }
  net.output(node);
  return net;
}

} // namespace strata
