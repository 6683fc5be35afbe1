#include "ops.hpp"

#include <strata/core/error.hpp>
#include <strata/core/products.hpp>
#include <strata/networks/image_kernels.hpp>

#include <algorithm>
#include <cmath>

namespace conv {
namespace {

using namespace strata;
constexpr std::size_t lanes = point_multiple;

/// Images lie in the SIMD lanes, so one feature of a tile is one run of memory, and a step down the
/// image is a step along it. The input is copied once for each step across, with its padding. Then
/// each row of the filter is one long matrix product, however few features there are. The weights
/// are stored as outputs × down × across × inputs.
class Convolution : public GenericOp<Convolution> {
public:
  Convolution(std::size_t features, std::size_t side, bool is_circular)
      : features_(features), side_(side), reach_(side / 2), is_circular_(is_circular) {}

  OpLayout layout(std::span<const Shape> inputs, std::size_t /*outputs*/) const override {
    const Shape& image = inputs[0];
    if (std::min(image.height, image.width) <= reach_) {
      throw Error(
          "The images are too small for the convolution's filter. Pool less, or give images.");
    }
    return {{features_, image.height, image.width},
            {{"weight", {features_, side_, side_, image.features}}, {"bias", {features_}}}};
  }

  void initialise(const OpLayout& layout, const Random& random,
                  std::span<double> weights) const override {
    const std::size_t count = layout.tensors[0].size();
    const double spread =
        std::sqrt(2 * static_cast<double>(features_) / static_cast<double>(count));
    for (std::size_t i = 0; i < count; ++i) {
      weights[i] = spread * random.normal(i);
    }
  }

  Setting::Map description() const override {
    return {{"type", {"convolution"}},
            {"activation", {"relu"}},
            {"padding", {is_circular_ ? "circular" : "zero"}}};
  }
  std::size_t highest_order() const override { return 0; }
  bool wants_packed_rows() const override { return true; }
  std::size_t scratch_rows(std::span<const Shape> inputs, const Shape& /*output*/,
                           const Channels& /*channels*/) const override {
    return side_ * inputs[0].features * plane_rows(inputs[0]);
  }

  template <class T> void apply(const Forward<T>& pass) const {
    const Shape& image = pass.shapes[0];
    const Rows<T> copies = shifted(pass);
    pad(image, pass.inputs[0].data, copies);
    const Tile<T> result = by_feature(pass.output);
    for (std::size_t down = 0; down < side_; ++down) {
      multiply<T>({pass.weights + down * copies.rows, side_ * copies.rows, 1},
                  {copies.data + down * image.width * lanes, copies.rows, copies.pitch},
                  {result.data, features_, result.pitch}, result.points, down > 0);
    }
    rectify(result, pass.weights + features_ * side_ * copies.rows);
  }

  template <class T> void reverse(const Forward<T>& pass, const Backward<T>& adjoints) const {
    const Shape& image = pass.shapes[0];
    const Rows<T> copies = shifted(pass);
    const std::size_t row = image.width * lanes;
    const std::size_t filter = side_ * copies.rows;
    const Tile<T> given = by_feature(adjoints.output);
    const Rows<const T> z{given.data, features_, given.pitch};
    T* gradient = adjoints.weights;
    reverse_rectify(by_feature(pass.output), given,
                    gradient != nullptr ? gradient + features_ * filter : nullptr);
    if (gradient != nullptr) {
      for (std::size_t down = 0; down < side_; ++down) {
        add_row_products<T>(z, {copies.data + down * row, copies.rows, copies.pitch},
                            {gradient + down * copies.rows, features_, filter}, given.points);
      }
    }
    if (!adjoints.inputs[0]) {
      return;
    }
    // The copies have served, and now gather their own adjoints.
    for (std::size_t i = 0; i < copies.rows; ++i) {
      std::fill_n(copies.data + i * copies.pitch + given.points, 2 * reach_ * row, T{0});
    }
    for (std::size_t down = 0; down < side_; ++down) {
      multiply<T>({pass.weights + down * copies.rows, 1, filter}, z,
                  {copies.data + down * row, copies.rows, copies.pitch}, given.points, down > 0);
    }
    std::fill_n(adjoints.inputs[0].data, image.size() * lanes, T{0});
    each_piece(image, adjoints.inputs[0].data, copies,
               [](const Tile<T>& source, const Tile<T>& copy, bool is_there) {
                 if (is_there) {
                   copy_rows(copy, source, true);
                 }
               });
  }

private:
  /// Odd, so that planes fall into different sets of the cache.
  std::size_t plane_rows(const Shape& image) const {
    return (image.height + 2 * reach_) * image.width | 1;
  }

  template <class T> Rows<T> shifted(const Forward<T>& pass) const {
    return {pass.scratch.data, side_ * pass.shapes[0].features, plane_rows(pass.shapes[0]) * lanes};
  }

  template <class T> Tile<T> by_feature(const Tile<T>& tile) const {
    const std::size_t run = tile.rows / features_ * lanes;
    return {tile.data, features_, 1, run, run};
  }

  template <class T> void pad(const Shape& image, T* input, const Rows<T>& copies) const {
    each_piece(image, input, copies, [](const Tile<T>& source, const Tile<T>& copy, bool is_there) {
      if (is_there) {
        return copy_rows(source, copy, false);
      }
      for (std::size_t feature = 0; feature < copy.rows; ++feature) {
        std::fill_n(copy.at(feature), copy.points, T{0});
      }
    });
  }

  /// Visits the runs that make up the copies, for all features at once, with the input that each
  /// comes from. Without circular padding, runs that would wrap round are not there.
  template <class T, class Visit>
  void each_piece(const Shape& image, T* input, const Rows<T>& copies, const Visit& visit) const {
    const auto [features, height, width] = image;
    for (std::size_t across = 0; across < side_; ++across) {
      const std::size_t start = (across + width - reach_) % width;
      for (std::size_t y = 0; y < height + 2 * reach_; ++y) {
        T* from = input + (y + height - reach_) % height * width * lanes;
        T* to = copies.data + across * features * copies.pitch + y * width * lanes;
        const bool is_row_there = is_circular_ || (y >= reach_ && y < height + reach_);
        const std::size_t first = (width - start) * lanes;
        visit(Tile<T>{from + start * lanes, features, 1, first, height * width * lanes},
              Tile<T>{to, features, 1, first, copies.pitch},
              is_row_there && (is_circular_ || across >= reach_));
        if (start > 0) {
          visit(Tile<T>{from, image.features, 1, start * lanes, height * width * lanes},
                Tile<T>{to + first, features, 1, start * lanes, copies.pitch},
                is_row_there && (is_circular_ || across < reach_));
        }
      }
    }
  }

  std::size_t features_, side_, reach_;
  bool is_circular_;
};

class Pooling : public GenericOp<Pooling> {
public:
  OpLayout layout(std::span<const Shape> inputs, std::size_t /*outputs*/) const override {
    if (std::min(inputs[0].height, inputs[0].width) < 2) {
      throw Error("The images are too small to pool again.");
    }
    return {{inputs[0].features, inputs[0].height / 2, inputs[0].width / 2}};
  }
  Setting::Map description() const override { return {{"type", {"max_pool"}}}; }
  std::size_t highest_order() const override { return 0; }

  template <class T> void apply(const Forward<T>& pass) const {
    max_pool(pass.shapes[0], pass.inputs[0], pass.output);
  }
  template <class T> void reverse(const Forward<T>& pass, const Backward<T>& adjoints) const {
    if (adjoints.inputs[0]) {
      reverse_max_pool(pass.shapes[0], pass.inputs[0], adjoints.output, adjoints.inputs[0]);
    }
  }
};

} // namespace

std::shared_ptr<const Op> convolution(std::size_t features, std::size_t side, bool is_circular) {
  return std::make_shared<Convolution>(features, side, is_circular);
}

std::shared_ptr<const Op> pooling() {
  return std::make_shared<Pooling>();
}

} // namespace conv
