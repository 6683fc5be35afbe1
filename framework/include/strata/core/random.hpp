#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace strata {

/// A stream of random numbers that are looked up by index. It has no state, so a draw does not
/// depend on the draws before it, on threads, or on where a run was resumed.
class Random {
public:
  explicit Random(std::uint64_t key) : key_(key) {}

  /// An independent stream.
  Random stream(std::uint64_t index) const { return Random(mix(bits(index))); }
  Random stream(std::string_view name) const;

  /// A stream that depends on every one of these numbers.
  template <class T> Random stream_of(const std::vector<T>& numbers) const {
    return stream(std::string_view(reinterpret_cast<const char*>(numbers.data()),
                                   numbers.size() * sizeof(T)));
  }

  /// Output `index` of the SplitMix64 generator.
  std::uint64_t bits(std::uint64_t index) const {
    return mix(key_ + (index + 1) * 0x9e3779b97f4a7c15);
  }
  /// Within (0, 1).
  double uniform(std::uint64_t index) const {
    return (static_cast<double>(bits(index) >> 12) + 0.5) * 0x1p-52;
  }
  double normal(std::uint64_t index) const;
  /// Entry `index` of a random order of 0 to `size` - 1, without the rest of it.
  std::size_t permuted(std::size_t index, std::size_t size) const;
  std::vector<std::size_t> permutation(std::size_t size) const;

private:
  static std::uint64_t mix(std::uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  std::uint64_t key_;
};

} // namespace strata
