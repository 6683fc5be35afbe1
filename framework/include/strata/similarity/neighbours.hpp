// What the measures of nearest neighbours share.
#pragma once

#include <strata/measure.hpp>

namespace strata {

/// Each point's k nearest others by cosine, without centring. In a tie the earlier point is nearer.
class Neighbours {
public:
  struct Neighbour {
    double distance; ///< 1 less the cosine.
    std::uint32_t point;

    auto operator<=>(const Neighbour&) const = default;
  };

  /// `keeps_points` allows `distance`. `will_subset` allows that and `subset`.
  Neighbours(const Layer& layer, std::size_t k, bool keeps_points, bool will_subset);

  std::size_t points() const { return origins_.size(); }
  /// The nearest first.
  std::span<const Neighbour> of(std::size_t point) const {
    return std::span(nearest_).subspan(point * k_, k_);
  }
  double distance(std::size_t point, std::size_t other) const;

  Neighbours permuted(const std::vector<std::size_t>& order) const;
  std::optional<Neighbours> subset(const std::vector<std::size_t>& points) const;

private:
  struct Source;
  Neighbours(const Neighbours& whole, const std::vector<std::size_t>& points);

  std::size_t k_;
  std::shared_ptr<const Source> source_;
  std::vector<std::size_t> origins_; ///< Each point's number in the layer.
  std::vector<Neighbour> nearest_;
};

/// The base of a measure that is the mean over the points of a score of their two neighbourhoods.
class NeighbourMeasure : public Measure<Neighbours> {
public:
  static constexpr auto example = "of = \"@activations\"\nover = [\"seed\"]";

  void declare(Schema& schema) override;
  MeasureTraits traits() const override;
  Neighbours prepare(const Layer& layer) const final;
  Similarity compare(const Neighbours& a, const Neighbours& b) const final;
  std::optional<Neighbours> permuted(const Neighbours& layer, const Selection& order) const final;
  std::optional<Neighbours> subset(const Neighbours& layer, const Selection& points) const final;
  double prepared_bytes(const Layer& layer) const final;

protected:
  /// A neighbour that a point has in both layers: its places in the two lists, from 0.
  struct Shared {
    std::size_t in_a, in_b;
  };

  /// For readers.
  virtual std::string method() const = 0;
  /// From 0 to 1.
  virtual double point_score(const Neighbours& a, const Neighbours& b, std::size_t point,
                             std::span<const Shared> shared) const = 0;
  /// Whether `point_score` calls `Neighbours::distance`.
  virtual bool needs_distances() const { return false; }

  std::size_t k = 10;

private:
  std::size_t sample_ = 20000;
};

} // namespace strata
