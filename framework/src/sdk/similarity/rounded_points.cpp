#include "sdk/similarity/rounded_points.hpp"
#include "sdk/similarity/kernel/integer_products.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace strata {
namespace {

constexpr std::size_t group_size = RoundedPoints::group_size;
static_assert(group_size == kernel::tile_points);
/// A longer run would leave each neuron fewer digits, and a shorter one takes more time.
constexpr std::size_t run_size = 512;
constexpr std::size_t tile_size = run_size / 2 * group_size;

/// No dot product of two runs of this norm overflows 32 bits, rounding included.
constexpr float largest_norm = 46000;
constexpr float largest_value = 32767;

using Group = std::array<float, group_size>;

Group steps_of(Rows<const float> values) {
  // The layer's norm is near 1, so a run that is fainter than this adds nothing to any product.
  constexpr float least_step = 1e-18F;
  Group squares{};
  Group largest{};
  for (std::size_t neuron = 0; neuron < values.rows; ++neuron) {
    const float* row = values.data + neuron * values.pitch;
    for (std::size_t i = 0; i < group_size; ++i) {
      squares[i] += row[i] * row[i];
      largest[i] = std::max(largest[i], std::abs(row[i]));
    }
  }
  Group steps{};
  for (std::size_t i = 0; i < group_size; ++i) {
    steps[i] =
        std::max({std::sqrt(squares[i]) / largest_norm, largest[i] / largest_value, least_step});
  }
  return steps;
}

/// The nearest integer's 16 bits. They are the last of a float whose unit is its last place.
std::uint32_t rounded(float value) {
  constexpr float rounder = 0x1.8p23F;
  return std::bit_cast<std::uint32_t>(value + rounder) & 0xFFFF;
}

} // namespace

RoundedPoints::RoundedPoints(std::size_t points, std::size_t neurons)
    : groups_((points + group_size - 1) / group_size), neurons_(neurons),
      pairs_(runs() * groups_ * tile_size), steps_(runs() * groups_ * group_size) {}

std::size_t RoundedPoints::runs() const {
  return (neurons_ + run_size - 1) / run_size;
}

std::size_t RoundedPoints::tile(std::size_t run, std::size_t point) const {
  return run * groups_ + point / group_size;
}

void RoundedPoints::set_group(std::size_t first, Rows<const float> values) {
  static constexpr Group zeros{};
  for (std::size_t run = 0; run < runs(); ++run) {
    const float* from = values.data + run * run_size * values.pitch;
    const std::size_t size = std::min(run_size, neurons_ - run * run_size);
    const Group steps = steps_of({from, size, values.pitch});
    std::ranges::copy(steps, steps_.data() + tile(run, first) * group_size);
    Group factors{};
    std::ranges::transform(steps, factors.begin(), [](float step) { return 1 / step; });
    std::int32_t* to = pairs_.data() + tile(run, first) * tile_size;
    for (std::size_t neuron = 0; neuron < size; neuron += 2, to += group_size) {
      const float* low = from + neuron * values.pitch;
      const float* high = neuron + 1 < size ? low + values.pitch : zeros.data();
      for (std::size_t i = 0; i < group_size; ++i) {
        to[i] = std::bit_cast<std::int32_t>(rounded(low[i] * factors[i]) |
                                            rounded(high[i] * factors[i]) << 16);
      }
    }
  }
}

void RoundedPoints::multiply(Range rows, Range columns, float* to, std::size_t pitch) const {
  for (std::size_t run = 0; run < runs(); ++run) {
    const auto tile_at = [&](std::size_t point) {
      return kernel::IntegerTile{pairs_.data() + tile(run, point) * tile_size,
                                 steps_.data() + tile(run, point) * group_size};
    };
    const std::size_t pairs = (std::min(run_size, neurons_ - run * run_size) + 1) / 2;
    for (std::size_t column = columns.first; column < columns.end; column += group_size) {
      for (std::size_t row = std::max(rows.first, column); row < rows.end; row += group_size) {
        kernel::multiply_tiles({.a = tile_at(row),
                                .b = tile_at(column),
                                .pairs = pairs,
                                .c = to + (row - rows.first) * pitch + column - columns.first,
                                .pitch = pitch,
                                .adds = run > 0});
      }
    }
  }
}

} // namespace strata
