// What CKA, distance correlation and RSA share: each is a cosine between two matrices of
// points × points.
#pragma once

#include <strata/measure.hpp>

namespace strata {

/// A symmetric matrix of points × points: either whole, or as features X with K = XXᵀ.
class Kernel {
public:
  /// No more points than this are kept whole.
  static constexpr std::size_t most_points = 8192;

  /// The dot products of the centred layer, kept whole.
  static Kernel linear(const Layer& layer);
  /// The same, kept as features.
  static Kernel of_features(const Layer& layer);
  /// Writes the entries of a row that come before the diagonal, given the place of the first among
  /// all such entries. They should be near 1 in size. The diagonal is 0.
  using Filler = std::function<void(std::size_t first, std::span<float> row)>;
  static Kernel filled(std::size_t points, const Filler& fill);
  /// The same, with the means of its rows and columns taken out.
  static Kernel centred(std::size_t points, const Filler& fill);

  /// Both are empty where preparing the layer anew is as quick.
  std::optional<Kernel> permuted(const Selection& order) const;
  /// Centred anew.
  std::optional<Kernel> subset(const Selection& points) const;

  bool is_whole() const { return !features_; }
  /// The sums of the products of two kernels' entries, for each of `a` and each of `b`.
  static arma::mat inner_products(const std::vector<const Kernel*>& a,
                                  const std::vector<const Kernel*>& b);

  arma::vec diagonal;
  double squares = 0; ///< The sum of the squares of its entries.

private:
  class Triangle;
  Kernel() = default;
  Kernel(std::shared_ptr<Triangle> below, arma::vec diagonal, bool centres);
  void copy_row(std::size_t point, const float* square, float* to) const;

  std::optional<Projected<float>> features_;
  std::shared_ptr<const Triangle> below_;
  Selection order_; ///< If its points are permuted.
};

/// The base of a measure that is the alignment of two kernels, or a function of it.
class KernelMeasure : public Measure<Kernel> {
public:
  Kernel prepare(const Layer& layer) const final;
  Similarity compare(const Kernel& a, const Kernel& b) const final;
  std::vector<Similarity> compare_all(const std::vector<const Kernel*>& a,
                                      const std::vector<const Kernel*>& b) const final;
  std::optional<Kernel> permuted(const Kernel& layer, const Selection& order) const override;
  std::optional<Kernel> subset(const Kernel& layer, const Selection& points) const override;
  double prepared_bytes(const Layer& layer) const override;

protected:
  virtual Kernel kernel_of(const Layer& layer) const = 0;
  /// If so, each point's entry with itself is left out, by Song's unbiased estimate of HSIC.
  virtual bool is_debiased() const = 0;
  /// The measure's value at an alignment from −1 to 1.
  virtual double value_at(double alignment) const { return alignment; }

private:
  double hsic(const Kernel& a, const Kernel& b, double inner_product) const;
  double own_hsic(const Kernel& kernel) const;
  double value_of(const Kernel& a, const Kernel& b, double inner_product) const;
};

} // namespace strata
