#include "sdk/pde/sobol.hpp"

#include <strata/networks/channels.hpp>

#include <boost/random/sobol.hpp>

#include <algorithm>

namespace strata {
namespace {

constexpr std::size_t byte_value_count = 256;
using SobolTable =
    std::array<std::array<std::array<std::uint32_t, byte_value_count>, 4>, max_coordinates>;

/// Returns the Sobol points whose index has only one nonzero byte, indexed by dimension, byte and
/// value. A point is linear under exclusive or in the bits of its index, so four lookups give any
/// point, and consecutive points take a loop that vectorizes.
const SobolTable& get_sobol_table() {
  static const SobolTable table = [] {
    SobolTable result{};
    boost::random::sobol engine(max_coordinates);
    for (std::size_t byte = 0; byte < 4; ++byte) {
      for (std::uint64_t digit = 1; digit < byte_value_count; ++digit) {
        engine.seed((digit << (8 * byte)) - 1); // Boost omits point 0.
        for (auto& dimension : result) {
          dimension[byte][digit] = static_cast<std::uint32_t>(engine() >> 32);
        }
      }
    }
    return result;
  }();
  return table;
}

} // namespace

void generate_sobol(const Random& shift, std::size_t dimension, std::uint64_t first_index,
                    std::size_t count, double* values) {
  const auto& table = get_sobol_table()[dimension];
  while (count > 0) {
    // After 2³² points the sequence starts again under another shift.
    auto high =
        static_cast<std::uint32_t>(shift.bits((first_index >> 32) * max_coordinates + dimension));
    for (std::size_t byte = 1; byte < 4; ++byte) {
      high ^= table[byte][(first_index >> (8 * byte)) % byte_value_count];
    }
    const std::size_t run_length =
        std::min(count, byte_value_count - first_index % byte_value_count);
    const std::uint32_t* low = &table[0][first_index % byte_value_count];
    for (std::size_t i = 0; i < run_length; ++i) {
      values[i] = (static_cast<std::int32_t>((high ^ low[i]) >> 1) + 0.5) * 0x1p-31;
    }
    values += run_length;
    first_index += run_length;
    count -= run_length;
  }
}

} // namespace strata
