#pragma once

#include <strata/core/value.hpp>

#include <algorithm>

namespace strata {

/// The numbers that long work needs to go on from where it was. One function both saves and
/// restores them, by calling `carry` on the same variables, so the two cannot drift apart.
class Snapshot {
public:
  /// One that saves.
  Snapshot() = default;
  /// One that restores.
  explicit Snapshot(Content saved) : content_(std::move(saved)), is_restoring_(true) {}

  /// Each is a number, or a std::vector or arma::vec of floats or doubles.
  template <class... Variables> void carry(Variables&... variables) { (carry_one(variables), ...); }

  /// Carries a container's length, and then calls `carry_item` on each item.
  template <class Items, class CarryItem> void carry_each(Items& items, CarryItem carry_item) {
    std::size_t count = items.size();
    carry(count);
    items.resize(count);
    std::for_each(items.begin(), items.end(), carry_item);
  }

  Content content() && { return std::move(content_); }

private:
  void carry_one(Weights& numbers) {
    if (is_restoring_) {
      numbers = std::move(content_.checkpoints.at(next_++));
    } else {
      content_.checkpoints.push_back(numbers);
    }
  }

  template <class Variable> void carry_one(Variable& variable) {
    if constexpr (std::is_arithmetic_v<Variable>) {
      std::vector<double> one{static_cast<double>(variable)};
      carry_one(one);
      variable = static_cast<Variable>(one.at(0));
    } else {
      using Numbers = std::vector<std::decay_t<decltype(*variable.begin())>>;
      Weights copy = Numbers(variable.begin(), variable.end());
      carry_one(copy);
      const Numbers& numbers = std::get<Numbers>(copy);
      variable.resize(numbers.size());
      std::copy(numbers.begin(), numbers.end(), variable.begin());
    }
  }

  Content content_;
  bool is_restoring_ = false;
  std::size_t next_ = 0;
};

} // namespace strata
