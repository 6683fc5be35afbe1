#include "sdk/similarity/point_products.hpp"

namespace strata {
namespace {

/// Points in a panel: as many as a product's kernel has in its lanes at once.
constexpr std::size_t panel_size = 64;
/// A block of products, and the parts of the panels that it is made from, fit the second cache.
constexpr std::size_t band_panels = 4;
constexpr std::size_t band_size = band_panels * panel_size;
constexpr std::size_t block_pitch = band_size + point_multiple;
template <class T> constexpr std::size_t neurons_at_once = 1024 / sizeof(T);

/// In a smaller layer, rounding would save little time, and its errors would not average out.
bool is_worth_rounding(const Layer& layer) {
  constexpr double half_epsilon = 0x1p-10;
  constexpr std::size_t fewest_points = 1024;
  constexpr std::size_t fewest_neurons = 256;
  return layer.epsilon >= half_epsilon && layer.points >= fewest_points &&
         layer.neurons() >= fewest_neurons;
}

} // namespace

template <class T>
PointProducts<T>::PointProducts(std::size_t points, std::size_t neurons)
    : points_(points), neurons_(neurons), values_(panels() * neurons * panel_size) {
  std::fill_n(values_.data() + offset(panels() - 1, 0), neurons * panel_size, 0);
}

template <class T>
PointProducts<T>::PointProducts(const arma::mat& values)
    : PointProducts(values.n_rows, values.n_cols) {
  for (std::size_t neuron = 0; neuron < neurons_; ++neuron) {
    for (std::size_t panel = 0; panel < panels(); ++panel) {
      std::copy_n(values.colptr(neuron) + panel * panel_size, panel_points(panel),
                  values_.data() + offset(panel, neuron));
    }
  }
}

// The layer is read once, and never held in double. Each panel is first kept about its own means
// and at its own scale, so that neither an offset nor a size is too much for T.
template <class T>
PointProducts<T>::PointProducts(const Layer& layer) : PointProducts(layer.points, layer.neurons()) {
  const arma::vec origin = read_finite(layer, 0, 1).t();
  arma::mat means(neurons_, panels());
  arma::vec sizes(panels());
  arma::vec mean(neurons_);
  for (std::size_t panel = 0; panel < panels(); ++panel) {
    const std::size_t count = panel_points(panel);
    arma::mat part = read_finite(layer, panel * panel_size, count);
    for (std::size_t neuron = 0; neuron < neurons_; ++neuron) {
      arma::vec values = part.unsafe_col(neuron);
      values -= origin[neuron];
      means(neuron, panel) = arma::accu(values) / static_cast<double>(count);
    }
    sizes[panel] = std::sqrt(arma::dot(part, part));
    const double factor = sizes[panel] > 0 ? 1 / sizes[panel] : 0;
    for (std::size_t neuron = 0; neuron < neurons_; ++neuron) {
      std::transform(part.begin_col(neuron), part.end_col(neuron),
                     values_.data() + offset(panel, neuron),
                     [factor, own = means(neuron, panel)](double value) {
                       return static_cast<T>((value - own) * factor);
                     });
    }
    mean += means.col(panel) * (static_cast<double>(count) / static_cast<double>(points_));
  }
  const double size = sizes.max();
  if (!std::isfinite(size)) {
    throw Error(ErrorCode::not_finite, "Its values are too large to square. Scale them down.");
  }
  if (size == 0) {
    refuse_constant_layer();
  }
  for (std::size_t panel = 0; panel < panels(); ++panel) {
    const auto factor = static_cast<T>(sizes[panel] / size);
    for (std::size_t neuron = 0; neuron < neurons_; ++neuron) {
      const auto shift = static_cast<T>((means(neuron, panel) - mean[neuron]) / size);
      for (T& value : std::span(values_.data() + offset(panel, neuron), panel_points(panel))) {
        value = value * factor + shift;
      }
    }
  }
  if (is_worth_rounding(layer)) {
    round_points();
  }
}

template <class T> void PointProducts<T>::round_points() {
  if constexpr (std::is_same_v<T, float>) {
    RoundedPoints& rounded = rounded_.emplace(points_, neurons_);
    for (std::size_t first = 0; first < points_; first += RoundedPoints::group_size) {
      const float* group = values_.data() + offset(first / panel_size, 0) + first % panel_size;
      rounded.set_group(first, {group, neurons_, panel_size});
    }
  }
}

template <class T> std::size_t PointProducts<T>::panels() const {
  return (points_ + panel_size - 1) / panel_size;
}

template <class T> std::size_t PointProducts<T>::panel_points(std::size_t panel) const {
  return std::min(panel_size, points_ - panel * panel_size);
}

template <class T>
std::size_t PointProducts<T>::offset(std::size_t panel, std::size_t neuron) const {
  return (panel * neurons_ + neuron) * panel_size;
}

template <class T> std::size_t PointProducts<T>::bands() const {
  return (points_ + band_size - 1) / band_size;
}

template <class T>
void PointProducts<T>::multiply_block(std::size_t row_band, std::size_t column_band,
                                      T* block) const {
  if constexpr (std::is_same_v<T, float>) {
    if (rounded_) {
      const auto points_of = [&](std::size_t band) {
        return RoundedPoints::Range{band * band_size, std::min((band + 1) * band_size, points_)};
      };
      return rounded_->multiply(points_of(row_band), points_of(column_band), block, block_pitch);
    }
  }
  const std::size_t first_row = row_band * band_panels;
  const std::size_t first_column = column_band * band_panels;
  const std::size_t end_row = std::min(first_row + band_panels, panels());
  const std::size_t end_column = std::min(first_column + band_panels, panels());
  for (std::size_t neuron = 0; neuron < neurons_; neuron += neurons_at_once<T>) {
    const std::size_t depth = std::min(neurons_at_once<T>, neurons_ - neuron);
    for (std::size_t column = first_column; column < end_column; ++column) {
      for (std::size_t row = std::max(first_row, column); row < end_row; ++row) {
        T* corner = block + ((row - first_row) * block_pitch + column - first_column) * panel_size;

        multiply<T>({values_.data() + offset(row, neuron), 1, panel_size},
                    {values_.data() + offset(column, neuron), depth, panel_size},
                    {corner, panel_points(row), block_pitch}, panel_size, neuron > 0);
      }
    }
  }
}

template <class T> void PointProducts<T>::visit_band(std::size_t band, const Visit& visit) const {
  LargeBuffer<T> block(band_size * block_pitch);
  const std::size_t top = band * band_size;
  for (std::size_t column_band = 0; column_band <= band; ++column_band) {
    multiply_block(band, column_band, block.data());
    const std::size_t first = column_band * band_size;
    for (std::size_t point = top; point < std::min(top + band_size, points_); ++point) {
      visit(point, first,
            {block.data() + (point - top) * block_pitch, std::min(band_size, point + 1 - first)});
    }
  }
}

template class PointProducts<float>;
template class PointProducts<double>;

} // namespace strata
