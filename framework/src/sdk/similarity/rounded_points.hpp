#pragma once

#include "sdk/similarity/large_buffer.hpp"

#include <strata/core/products.hpp>

#include <cstdint>

namespace strata {

/// Points whose values are rounded to 16-bit integers, which multiply twice as fast as floats. Each
/// run of a point's neurons has its own step, and errs by about 1.4e-4 of its norm. That is less
/// than a 16-bit float has lost already.
class RoundedPoints {
public:
  static constexpr std::size_t group_size = 16;

  RoundedPoints(std::size_t points, std::size_t neurons);

  /// Takes the group of points from `first` on. `values` has a row for each neuron.
  void set_group(std::size_t first, Rows<const float> values);

  /// Consecutive points, from the first of a group.
  struct Range {
    std::size_t first, end;
  };
  /// Writes the dot products of whole groups, with a row for each of `rows`. It leaves out groups
  /// that lie above the diagonal.
  void multiply(Range rows, Range columns, float* to, std::size_t pitch) const;

private:
  std::size_t runs() const;
  /// Of the group that starts at `point`, in one run of neurons.
  std::size_t tile(std::size_t run, std::size_t point) const;

  std::size_t groups_, neurons_;
  LargeBuffer<std::int32_t>
      pairs_;                ///< In a tile, a row of the group's points for each two neurons.
  LargeBuffer<float> steps_; ///< In a tile, what 1 stands for at each point.
};

} // namespace strata
