#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <vector>

namespace strata {

/// What a point holds at one node of a network: `features` at each position of an image.
struct Shape {
  std::size_t features = 0;
  std::size_t height = 1, width = 1;
  std::size_t size() const { return features * height * width; }
  bool operator==(const Shape&) const = default;
};

/// Weighted edges between a batch's points. Point p has edges `starts[p]` to `starts[p + 1] - 1`.
struct SparseGraph {
  std::vector<std::size_t> starts;
  std::vector<std::uint32_t> neighbours;
  std::vector<double> weights;
  /// Empty, or for each point the weight of its edges that lead out of the batch.
  std::vector<double> outside;
};

/// Points that go through a network together. Arrays are row by row, each row `points` long.
struct Batch {
  std::size_t points = 0;
  std::vector<double> inputs; ///< A row for each coordinate or feature.
  std::vector<double> data;   ///< The rows that a loss needs: targets, masks, normals.
  std::shared_ptr<const SparseGraph> graph;
  /// In place of `inputs`: each point's features that are not 0, as edges to the features' numbers.
  std::shared_ptr<const SparseGraph> sparse_inputs;
  std::optional<std::uint64_t> noise; ///< In training only: seeds this step's dropout.
};

/// A tile's points are padded to a multiple of this, so that they fill any SIMD vector.
inline constexpr std::size_t point_multiple = 16;

constexpr std::size_t padded(std::size_t points) {
  return (points + point_multiple - 1) / point_multiple * point_multiple;
}

/// Jets at a few points: for each row (a neuron), each channel's values at all of the points.
/// Points lie in the SIMD lanes, so a narrow layer wastes none. Rows are 64-byte aligned.
template <class T> struct Tile {
  T* data = nullptr;
  std::size_t rows = 0;
  std::size_t channels = 0;
  std::size_t points = 0; ///< With the padding, whose values are finite and whose adjoints are 0.
  std::size_t pitch = 0;  ///< From one row to the next.

  T* at(std::size_t row, std::size_t channel = 0) const {
    return data + row * pitch + channel * points;
  }
  /// The length of a row: all channels at all points.
  std::size_t columns() const { return channels * points; }
  explicit operator bool() const { return data != nullptr; }
};

} // namespace strata
