#include <strata/core/random.hpp>

#include <xxhash.h>

#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

namespace strata {

Random Random::stream(std::string_view name) const {
  return stream(XXH3_64bits(name.data(), name.size()));
}

double Random::normal(std::uint64_t index) const {
  // Box and Muller's transform.
  return std::sqrt(-2 * std::log(uniform(2 * index))) *
         std::cos(2 * std::numbers::pi * uniform(2 * index + 1));
}

// A Feistel network permutes the next even power of two. Going round it again until the index is
// in range leaves a permutation of the range.
std::size_t Random::permuted(std::size_t index, std::size_t size) const {
  const std::size_t half = (std::bit_width(size) + 1) / 2;
  const std::size_t mask = (std::size_t{1} << half) - 1;
  do {
    for (std::size_t round = 0; round < 6; ++round) {
      const std::size_t low = index & mask;
      index = low << half | ((index >> half ^ bits(8 * low + round)) & mask);
    }
  } while (index >= size);
  return index;
}

// std::shuffle would give another order with another standard library.
std::vector<std::size_t> Random::permutation(std::size_t size) const {
  std::vector<std::size_t> order(size);
  std::ranges::iota(order, 0);
  for (std::size_t i = 1; i < size; ++i) {
    std::swap(order[i], order[bits(i) % (i + 1)]);
  }
  return order;
}

} // namespace strata
