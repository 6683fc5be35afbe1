#pragma once

#include <strata/similarity/algebra.hpp>
#include <strata/similarity/comparison.hpp>

namespace strata {

/// The base of a similarity plugin. `prepare` is called once a layer and `compare` once a pair,
/// both from many threads at once.
template <class Prepared = arma::mat> class Measure : public Comparison {
public:
  /// `to_matrix(layer)` gives its points × neurons.
  virtual Prepared prepare(const Layer& layer) const = 0;
  virtual Similarity compare(const Prepared& a, const Prepared& b) const = 0;

  // Three optional shortcuts. Without the first two, each draw of points is prepared anew.

  /// What `prepare` would make of the layer with its points in this order.
  virtual std::optional<Prepared> permuted(const Prepared& /*layer*/,
                                           const Selection& /*order*/) const {
    return std::nullopt;
  }
  /// What it would make of only these points, which are in rising order.
  virtual std::optional<Prepared> subset(const Prepared& /*layer*/,
                                         const Selection& /*points*/) const {
    return std::nullopt;
  }
  /// `compare` of each of `a` with each of `b`, row by row, where that is quicker than pair by
  /// pair. A pair's value must not depend on the other layers.
  virtual std::vector<Similarity> compare_all(const std::vector<const Prepared*>& /*a*/,
                                              const std::vector<const Prepared*>& /*b*/) const {
    return {};
  }

  std::any prepare_layer(const Layer& layer) const final { return prepare(layer); }
  Similarity compare_prepared(const std::any& a, const std::any& b) const final {
    return compare(typed(a), typed(b));
  }
  std::any permute_prepared(const std::any& layer, const Selection& order) const final {
    return untyped(permuted(typed(layer), order));
  }
  std::any subset_prepared(const std::any& layer, const Selection& points) const final {
    return untyped(subset(typed(layer), points));
  }
  std::vector<Similarity> compare_all_prepared(std::span<const std::any> a,
                                               std::span<const std::any> b) const final {
    return compare_all(all_typed(a), all_typed(b));
  }

private:
  static const Prepared& typed(const std::any& layer) {
    return std::any_cast<const Prepared&>(layer);
  }
  static std::vector<const Prepared*> all_typed(std::span<const std::any> layers) {
    std::vector<const Prepared*> all;
    all.reserve(layers.size());
    for (const std::any& layer : layers) {
      all.push_back(&typed(layer));
    }
    return all;
  }
  static std::any untyped(std::optional<Prepared> layer) {
    return layer ? std::any(std::move(*layer)) : std::any();
  }
};

/// The base of a measure of whitened layers, which stay so when their points are permuted.
template <class T> class WhitenedMeasure : public Measure<Whitened<T>> {
public:
  std::optional<Whitened<T>> permuted(const Whitened<T>& layer,
                                      const Selection& order) const override {
    return layer.directions.permuted(*order).transform([&](Projected<T> directions) {
      return Whitened<T>{std::move(directions), layer.lengths, layer.rank, layer.loadings};
    });
  }
};

/// The same for layers that are only centred and mixed.
class ProjectedMeasure : public Measure<Projected<double>> {
public:
  std::optional<Projected<double>> permuted(const Projected<double>& layer,
                                            const Selection& order) const override {
    return layer.permuted(*order);
  }
};

/// The mean and the sum of the canonical correlations.
template <class T> Similarity canonical_similarity(const Whitened<T>& a, const Whitened<T>& b) {
  const double sum = arma::accu(correlations(a, b));
  return {std::min(1.0, sum / static_cast<double>(std::min(a.rank, b.rank))), sum};
}

} // namespace strata
