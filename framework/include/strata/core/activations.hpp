#pragma once

#include <strata/core/points.hpp>
#include <strata/core/random.hpp>
#include <strata/core/value.hpp>

#include <functional>
#include <limits>
#include <span>

namespace strata {

class Model;

/// Which tokens of each sequence, or positions of each image, are data and not padding.
struct Mask {
  std::vector<std::size_t> starts{0}; ///< Where each point's entries begin in `kept`, and the end.
  std::vector<std::uint32_t> kept;    ///< Positions, in rising order within a point.
  bool is_shuffled = false;           ///< Its points are out of order on purpose, as a control.

  std::size_t points() const { return starts.size() - 1; }
  std::span<const std::uint32_t> of(std::size_t point) const {
    return std::span(kept).subspan(starts[point], starts[point + 1] - starts[point]);
  }
};

/// A position of an input, such as a token of a sequence.
struct Token {
  std::size_t input = 0, position = 0;
};

/// Points × neurons, read on demand.
struct Layer {
  Cell name; ///< A number from 1, or a name.
  Shape shape;
  std::size_t points = 0;
  double epsilon = std::numeric_limits<double>::epsilon(); ///< Of the type that it was made in.
  /// Writes `count` points from `first` on: a row of `count` for each neuron. Safe in any thread.
  std::function<void(std::size_t first, std::size_t count, double* values)> read;

  bool has_tokens = false;          ///< Its positions are the tokens of a sequence, and no image's.
  std::shared_ptr<const Mask> mask; ///< Null if every position counts. `masked` sets it.
  /// If its points are parts of inputs, and so not independent: which part each is.
  std::function<Token(std::size_t point)> token;

  std::size_t neurons() const { return shape.size(); }
  std::size_t positions() const { return shape.height * shape.width; }
};

// Views of a layer. A convolution's neurons are its features at each position, feature by feature.

/// Padding reads as 0, and the views below leave it out.
Layer masked(const Layer& layer, std::shared_ptr<const Mask> mask);
/// Every position of every point is a point, and the features are the neurons.
Layer positions_as_points(const Layer& layer);
/// Each feature's mean over the positions.
Layer pooled(const Layer& layer);
/// The values that a key `positions` takes.
const std::vector<std::string>& position_choices();
/// The view that one of those names. A layer of one position stays as it is.
Layer arranged(const Layer& layer, const std::string& positions);
/// What that view's points are, for readers: "tokens", "images' means".
std::string name_points(const Layer& layer, const std::string& positions);

/// These of the points, in this order.
Layer picked(const Layer& layer, std::vector<std::size_t> points);
/// A random `count` of the points, the same for every layer with as many.
Layer sampled(const Layer& layer, std::size_t count);
/// The points in a random order. In a layer too large to hold, runs of 64 points stay together.
Layer shuffled(const Layer& layer, const Random& random);
/// That order.
std::vector<std::size_t> shuffled_order(const Layer& layer, const Random& random);

/// Named layers at common points.
class Activations : public Value {
public:
  static constexpr std::optional<Kind> static_kind = Kind::activations;
  static constexpr const char* described = "activations";
  Kind kind() const override { return Kind::activations; }
  std::string description() const override { return described; }

  /// Null if there is no such layer.
  const Layer* find(const Cell& name) const;
  /// The same for `untrained`.
  const Layer* find_untrained(const Cell& name) const;

  std::vector<Layer> layers;
  /// Controls: the same neurons at the same points before any training, where that is known.
  std::vector<Layer> untrained;
  std::optional<Layer> inputs; ///< What the network was given at those points, if that is known.
  std::shared_ptr<const Points> points; ///< Null if they are not known.
  Input<Model> model;                   ///< Null if they come from a file.
  bool is_checked = true;             ///< Whether anything tells how well the network was trained.
  std::optional<std::uint64_t> start; ///< A hash of the network's first random weights, if known.
};

/// Throws Error unless both were sampled at the same points, as far as that can be told.
void require_same_points(const Activations& a, const Activations& b);

} // namespace strata
