#pragma once

#include <strata/core/snapshot.hpp>

#include <cmath>

namespace strata {

/// Kingma and Ba's update, with running means of the gradient and of its square.
template <class T> class AdamMoments {
public:
  explicit AdamMoments(std::size_t size) : mean_(size), square_(size) {}

  /// One step at this rate. It leaves the weights before `first` alone.
  void update(T* __restrict weights, const T* __restrict gradient, double rate,
              std::size_t first = 0) {
    mean_decay_ *= beta1;
    square_decay_ *= beta2;
    // Both corrections for starting at 0 are folded into the rate and into ε.
    const double correction = std::sqrt(1 - square_decay_);
    const auto step = static_cast<T>(rate * correction / (1 - mean_decay_));
    const auto epsilon = static_cast<T>(1e-8 * correction);
    T* __restrict mean = mean_.data();
    T* __restrict square = square_.data();
    for (std::size_t i = first, size = mean_.size(); i < size; ++i) {
      mean[i] = beta1 * mean[i] + (1 - beta1) * gradient[i];
      square[i] = beta2 * square[i] + (1 - beta2) * gradient[i] * gradient[i];
      weights[i] -= step * mean[i] / (std::sqrt(square[i]) + epsilon);
    }
  }

  void carry(Snapshot& snapshot) { snapshot.carry(mean_, square_, mean_decay_, square_decay_); }

private:
  static constexpr auto beta1 = static_cast<T>(0.9);
  static constexpr auto beta2 = static_cast<T>(0.999);
  std::vector<T> mean_, square_;
  double mean_decay_ = 1, square_decay_ = 1;
};

} // namespace strata
