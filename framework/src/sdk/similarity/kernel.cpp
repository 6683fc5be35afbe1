#include "sdk/similarity/point_products.hpp"

#include <strata/core/memo.hpp>
#include <strata/core/parallel.hpp>
#include <strata/similarity/kernel.hpp>

#include <numeric>

namespace strata {
namespace {

/// A sum in double, in as many independent parts as keep the vector units busy.
template <class Term> double sum_of(std::span<const float> values, const Term& term) {
  constexpr std::size_t lanes = 8;
  std::array<double, lanes> sums{};
  std::size_t i = 0;
  for (; i + lanes <= values.size(); i += lanes) {
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      sums[lane] += term(static_cast<double>(values[i + lane]));
    }
  }
  for (; i < values.size(); ++i) {
    sums[0] += term(static_cast<double>(values[i]));
  }
  return std::reduce(sums.begin(), sums.end());
}

/// Taking a row's entries in a random order would wait for the memory at each.
void prefetch(const float* row, std::size_t size) {
  for (std::size_t i = 0; i < size; i += point_multiple) {
    __builtin_prefetch(row + i);
  }
}

} // namespace

/// The entries below the diagonal, row by row.
class Kernel::Triangle {
public:
  explicit Triangle(std::size_t points)
      : square([this] { return mirrored(); }), points_(points), values_(start(points)) {}

  static std::size_t start(std::size_t point) { return point * (point - 1) / 2; }
  std::size_t points() const { return points_; }
  std::span<float> row(std::size_t point) { return {values_.data() + start(point), point}; }
  std::span<const float> row(std::size_t point) const {
    return {values_.data() + start(point), point};
  }

  void fill(const Filler& filler) {
    for (std::size_t point = 1; point < points_; ++point) {
      filler(start(point), row(point));
    }
  }

  void centre(arma::vec& diagonal) {
    arma::vec means = diagonal;
    for (std::size_t point = 0; point < points_; ++point) {
      const std::span<const float> values = row(point);
      std::transform(values.begin(), values.end(), means.begin(), means.begin(), std::plus());
      means[point] += sum_of(values, std::identity());
    }
    means /= static_cast<double>(points_);
    means -= arma::mean(means) / 2;
    diagonal -= 2 * means;
    const auto shifts = arma::conv_to<arma::fvec>::from(means);
    for (std::size_t point = 0; point < points_; ++point) {
      const std::span<float> values = row(point);
      std::transform(
          values.begin(), values.end(), shifts.begin(), values.begin(),
          [own = shifts[point]](float value, float other) { return value - (own + other); });
    }
  }

  /// Whole rows, `pitch` apart, which only a permutation needs. The diagonal is not set.
  mutable Memo<LargeBuffer<float>> square;
  /// Not a power of two, so that a column falls into different sets of the cache.
  std::size_t pitch() const { return padded(points_) | point_multiple; }

private:
  LargeBuffer<float> mirrored() const {
    constexpr std::size_t strip = 16;
    LargeBuffer<float> whole(points_ * pitch());
    for (std::size_t top = 0; top < points_; top += strip) {
      const std::size_t end = std::min(top + strip, points_);
      for (std::size_t point = top; point < end; ++point) {
        std::ranges::copy(row(point), whole.data() + point * pitch());
      }
      for (std::size_t other = 0; other < end; ++other) {
        for (std::size_t point = std::max(top, other + 1); point < end; ++point) {
          whole.data()[other * pitch() + point] = whole.data()[point * pitch() + other];
        }
      }
    }
    return whole;
  }

  std::size_t points_;
  LargeBuffer<float> values_;
};

Kernel::Kernel(std::shared_ptr<Triangle> below, arma::vec diagonal, bool centres)
    : diagonal(std::move(diagonal)) {
  if (centres) {
    below->centre(this->diagonal);
  }
  squares = arma::dot(this->diagonal, this->diagonal);
  for (std::size_t point = 0; point < below->points(); ++point) {
    squares += 2 * sum_of(below->row(point), [](double value) { return value * value; });
  }
  below_ = std::move(below);
}

Kernel Kernel::linear(const Layer& layer) {
  const PointProducts<float> products(layer);
  auto below = std::make_shared<Triangle>(layer.points);

  arma::vec diagonal(layer.points);
  parallel_for(products.bands(), [&](std::size_t band) {
    products.visit_band(band, [&](std::size_t point, std::size_t first, auto dots) {
      if (first + dots.size() > point) {
        diagonal[point] = dots.back();
        dots = dots.first(dots.size() - 1);
      }
      std::ranges::copy(dots, below->row(point).data() + first);
    });
  });
  return {std::move(below), std::move(diagonal), false};
}

Kernel Kernel::of_features(const Layer& layer) {
  const Centred centred(layer);
  const double size = arma::norm(centred.spreads);
  std::vector<double> own;
  for (std::size_t chunk = 0; chunk < centred.chunks(); ++chunk) {
    own.append_range(centred.chunk(chunk)->point_squares());
  }
  Kernel made;
  made.features_.emplace(centred, 1 / size);
  made.diagonal = arma::vec(own) / size / size;
  made.squares = arma::accu(arma::square(made.features_->products(*made.features_)));
  return made;
}

Kernel Kernel::filled(std::size_t points, const Filler& fill) {
  auto below = std::make_shared<Triangle>(points);
  below->fill(fill);
  return {std::move(below), arma::zeros(points), false};
}

Kernel Kernel::centred(std::size_t points, const Filler& fill) {
  auto below = std::make_shared<Triangle>(points);
  below->fill(fill);
  return {std::move(below), arma::zeros(points), true};
}

std::optional<Kernel> Kernel::permuted(const Selection& order) const {
  Kernel made = *this;
  made.diagonal = diagonal(arma::conv_to<arma::uvec>::from(*order));
  if (features_) {
    made.features_ = features_->permuted(*order);
    return made.features_ ? std::optional(std::move(made)) : std::nullopt;
  }
  below_->square.get();
  made.order_ = order;
  return made;
}

std::optional<Kernel> Kernel::subset(const Selection& points) const {
  if (features_) {
    return std::nullopt;
  }
  auto below = std::make_shared<Triangle>(points->size());
  for (std::size_t point = 0; point < points->size(); ++point) {
    const float* from = below_->row((*points)[point]).data();
    if (point + 1 < points->size()) {
      prefetch(below_->row((*points)[point + 1]).data(), (*points)[point + 1]);
    }
    std::ranges::transform(std::span(*points).first(point), below->row(point).begin(),
                           [from](std::size_t other) { return from[other]; });
  }
  return Kernel(std::move(below), diagonal(arma::conv_to<arma::uvec>::from(*points)), true);
}

void Kernel::copy_row(std::size_t point, const float* square, float* to) const {
  if (order_) {
    const float* from = square + (*order_)[point] * below_->pitch();
    prefetch(from, below_->points());
    std::ranges::transform(std::span(*order_).first(point), to,
                           [from](std::size_t other) { return from[other]; });
  } else {
    std::ranges::copy(below_->row(point), to);
  }
  std::fill(to + point, to + padded(point), 0);
}

// Pair by pair, each kernel would be read from memory as often as it has partners. So one row of
// every kernel is brought into cache, and meets all the others there.
arma::mat Kernel::inner_products(const std::vector<const Kernel*>& a,
                                 const std::vector<const Kernel*>& b) {
  // With more rows than this at once the product adds up in another order.
  constexpr std::size_t most_rows = 40;
  constexpr std::size_t chunks = 8;
  constexpr std::size_t run = 32;
  arma::mat total(a.size(), b.size());
  if (!a.front()->is_whole()) {
    for (std::size_t j = 0; j < b.size(); ++j) {
      for (std::size_t i = 0; i < a.size(); ++i) {
        total(i, j) =
            arma::accu(arma::square(a[i]->features_.value().products(b[j]->features_.value())));
      }
    }
    return total;
  }
  std::vector<const Kernel*> all = a;
  all.append_range(b);
  std::vector<const float*> squares;
  squares.reserve(all.size());
  for (const Kernel* kernel : all) {
    squares.push_back(kernel->order_ ? kernel->below_->square.get()->data() : nullptr);
  }
  const std::size_t points = a.front()->below_->points();
  const std::size_t pitch = a.front()->below_->pitch();
  std::vector<arma::mat> parts(chunks, total);
  parallel_for(chunks, [&](std::size_t chunk) {
    LargeBuffer<float> rows(all.size() * pitch);
    arma::fmat sums(a.size(), b.size());
    for (std::size_t point = 1; point < points; ++point) {
      if (point / run % chunks != chunk) {
        continue;
      }
      for (std::size_t i = 0; i < all.size(); ++i) {
        all[i]->copy_row(point, squares[i], rows.data() + i * pitch);
      }
      sums.zeros();
      for (std::size_t j = 0; j < b.size(); j += most_rows) {
        const std::size_t count = std::min(most_rows, b.size() - j);
        add_row_products<float>({rows.data() + (a.size() + j) * pitch, count, pitch},
                                {rows.data(), a.size(), pitch}, {sums.colptr(j), count, a.size()},
                                padded(point));
      }
      std::ranges::transform(parts[chunk], sums, parts[chunk].begin(), std::plus());
    }
  });
  for (const arma::mat& part : parts) {
    total += 2 * part;
  }
  for (std::size_t j = 0; j < b.size(); ++j) {
    for (std::size_t i = 0; i < a.size(); ++i) {
      total(i, j) += arma::dot(a[i]->diagonal, b[j]->diagonal);
    }
  }
  return total;
}

// For centred kernels, Song's unbiased estimate comes down to this, less a factor.
double KernelMeasure::hsic(const Kernel& a, const Kernel& b, double inner_product) const {
  if (!is_debiased()) {
    return inner_product;
  }
  const auto n = static_cast<double>(a.diagonal.size());
  return inner_product - n / (n - 2) * arma::dot(a.diagonal, b.diagonal) +
         arma::accu(a.diagonal) * arma::accu(b.diagonal) / ((n - 1) * (n - 2));
}

double KernelMeasure::own_hsic(const Kernel& kernel) const {
  constexpr double rounding = 1e-6;
  const double own = hsic(kernel, kernel, kernel.squares);
  if (!(own > rounding * arma::dot(kernel.diagonal, kernel.diagonal))) {
    throw Error("It varies at too few points for a debiased measure, which leaves each point's own "
                "product out.");
  }
  return own;
}

double KernelMeasure::value_of(const Kernel& a, const Kernel& b, double inner_product) const {
  const double alignment = hsic(a, b, inner_product) / std::sqrt(own_hsic(a) * own_hsic(b));
  return std::clamp(value_at(&a == &b ? 1 : alignment), traits().range.low, 1.0);
}

Kernel KernelMeasure::prepare(const Layer& layer) const {
  const std::size_t fewest = is_debiased() ? 4 : 2;
  if (layer.points < fewest) {
    throw TooFewPoints("The measure needs at least " + std::to_string(fewest) + " points.");
  }
  Kernel made = kernel_of(layer);
  own_hsic(made);
  return made;
}

Similarity KernelMeasure::compare(const Kernel& a, const Kernel& b) const {
  return value_of(a, b, &a == &b ? a.squares : Kernel::inner_products({&a}, {&b}).front());
}

std::vector<Similarity> KernelMeasure::compare_all(const std::vector<const Kernel*>& a,
                                                   const std::vector<const Kernel*>& b) const {
  if (!a.front()->is_whole()) {
    return {};
  }
  const arma::mat products = Kernel::inner_products(a, b);
  std::vector<Similarity> found;
  found.reserve(products.size());
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (std::size_t j = 0; j < b.size(); ++j) {
      found.emplace_back(value_of(*a[i], *b[j], products(i, j)));
    }
  }
  return found;
}

std::optional<Kernel> KernelMeasure::permuted(const Kernel& layer, const Selection& order) const {
  return layer.permuted(order);
}

std::optional<Kernel> KernelMeasure::subset(const Kernel& layer, const Selection& points) const {
  return layer.subset(points);
}

// A triangle of floats, and for some of the layers the square too.
double KernelMeasure::prepared_bytes(const Layer& layer) const {
  const auto points = static_cast<double>(layer.points);
  return 3 * points * points;
}

} // namespace strata
