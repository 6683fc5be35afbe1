#pragma once

#include <strata/core/schema.hpp>

#include <cmath>
#include <numbers>

namespace strata {

/// How a learning rate falls through a training.
class Schedule {
public:
  /// Makes it the parameter `schedule`.
  void declare(Schema& schema) {
    schema.add("schedule", shape_, "How the rate falls: to 1/200 of itself, or not at all.")
        .one_of({"cosine", "linear", "constant"});
  }

  /// `step` counts from 0.
  double rate(double first_rate, std::size_t step, std::size_t steps) const {
    if (shape_ == "constant") {
      return first_rate;
    }
    const double done = static_cast<double>(step) / static_cast<double>(steps);
    const double left = shape_ == "linear" ? 1 - done : (1 + std::cos(std::numbers::pi * done)) / 2;
    return std::lerp(first_rate / total_fall, first_rate, left);
  }

private:
  static constexpr double total_fall = 200;

  std::string shape_ = "cosine";
};

} // namespace strata
