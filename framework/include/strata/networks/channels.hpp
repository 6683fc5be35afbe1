#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace strata {

inline constexpr std::size_t max_coordinates = 10;
inline constexpr std::size_t max_order = 4;

/// How often a value is differentiated along each coordinate.
using Derivative = std::array<std::uint8_t, max_coordinates>;

std::size_t order(const Derivative& derivative);
/// `derivative`, differentiated once more.
Derivative along(std::size_t coordinate, Derivative derivative = {});

/// One derivative with weight 1, or a weighted sum of second derivatives such as the Laplacian.
using Channel = std::map<Derivative, double>;

/// The derivatives that a jet carries through a network, and how they pass through its ops.
/// Channel 0 is the value, the first derivatives follow, and then the rest by order.
class Channels {
public:
  /// The chain rule (Faà di Bruno's formula): channel `channel` of σ(z) is the sum of
  /// `weight` · σ⁽ᵒʳᵈᵉʳ⁾(z) · z[factors[0]] ⋯ z[factors[order - 1]]. Channel 0 has no term: write
  /// σ(z) there, clear the other channels, and add the terms. On the way back a term adds to the
  /// adjoint of each of its factors and, with σ's next derivative, to that of z's channel 0.
  struct ChainTerm {
    std::size_t channel, order;
    std::array<std::size_t, max_order> factors;
    double weight;
  };
  /// The product rule (Leibniz's): channel `channel` of a·b is the sum of
  /// `weight`·a[left]·b[right].
  struct ProductTerm {
    std::size_t channel, left, right;
    double weight;
  };

  /// The value, the wanted channels, and the lower derivatives that those need.
  explicit Channels(const std::vector<Channel>& wanted = {});

  std::size_t size() const { return channels_.size(); }
  const Channel& operator[](std::size_t index) const { return channels_[index]; }
  /// Returns `size()` if the channel is not there.
  std::size_t index(const Channel& channel) const;
  std::size_t order() const;
  /// How many channels hold one.
  std::size_t first_derivatives() const { return first_derivatives_; }

  /// If all that follows the first derivatives is at most one channel Σ wᵢ ∂ᵢ², the wᵢ in their
  /// order. Most equations are of this form, and have a fused kernel.
  const std::optional<std::array<double, max_coordinates>>& diagonal() const { return diagonal_; }
  const std::vector<ChainTerm>& chain_rule() const { return chain_rule_; }
  const std::vector<ProductTerm>& product_rule() const { return product_rule_; }

  bool operator==(const Channels& other) const { return channels_ == other.channels_; }

private:
  void derive_rules(std::size_t channel);
  void find_diagonal();

  std::vector<Channel> channels_;
  std::size_t first_derivatives_ = 0;
  std::optional<std::array<double, max_coordinates>> diagonal_;
  std::vector<ChainTerm> chain_rule_;
  std::vector<ProductTerm> product_rule_;
};

} // namespace strata
