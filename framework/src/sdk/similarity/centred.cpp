#include "sdk/similarity/point_products.hpp"

#include <strata/core/parallel.hpp>

#include <fmt/format.h>

namespace strata {
namespace {

/// Sums in float move to double after each chunk, so their rounding does not grow with the points.
constexpr std::size_t chunk_points = 2048;
constexpr std::size_t most_held_values = 1 << 24;

/// Calls `visit(neuron, values)` for each run of one neuron's values.
template <class Visit> void for_each_run(Columns<double>& chunk, const Visit& visit) {
  for (std::size_t block = 0; block < chunk.blocks(); ++block) {
    const Tile<double> tile = chunk.block(block);
    for (std::size_t neuron = 0; neuron < tile.rows; ++neuron) {
      arma::vec values(tile.at(neuron), chunk.block_points(block), false, true);
      visit(neuron, values);
    }
  }
}

/// With fewer directions, products take little of the time.
constexpr std::size_t fewest_rounded_doubles = 128;
constexpr std::size_t fewest_rounded_floats = 32;

template <class T> using Chunks = std::vector<std::shared_ptr<const Columns<T>>>;

template <class T>
Chunks<T> reordered(const Chunks<T>& chunks, const std::vector<std::size_t>& order) {
  if (chunks.empty()) {
    return {};
  }
  constexpr std::size_t block = Columns<T>::block_size;
  std::vector<std::shared_ptr<Columns<T>>> made;
  made.reserve(chunks.size());
  for (const auto& chunk : chunks) {
    made.push_back(std::make_shared<Columns<T>>(chunk->points(), chunk->size()));
  }
  std::vector<T> values(order.size());
  for (std::size_t column = 0; column < chunks.front()->size(); ++column) {
    for (std::size_t first = 0; first < order.size(); first += block) {
      std::ranges::copy(chunks[first / chunk_points]->run(first % chunk_points / block, column),
                        &values[first]);
    }
    for (std::size_t first = 0; first < order.size(); first += block) {
      std::ranges::transform(
          std::span(order).subspan(first, std::min(block, order.size() - first)),
          made[first / chunk_points]->block(first % chunk_points / block).at(column),
          [&](std::size_t point) { return values[point]; });
    }
  }
  return {made.begin(), made.end()};
}

} // namespace

void refuse_constant_layer() {
  throw Error("It is constant, so it has no direction to compare. Leave it out of `layers`.");
}

arma::mat read_finite(const Layer& layer, std::size_t first, std::size_t count) {
  arma::mat matrix(count, layer.neurons(), arma::fill::none);
  layer.read(first, count, matrix.memptr());
  if (!std::isfinite(arma::accu(matrix))) {
    const arma::uvec places = arma::find_nonfinite(matrix);
    throw Error(
        ErrorCode::not_finite,
        places.empty()
            ? "Its values are too large to add up. Scale them down."
            : fmt::format("It has the value {} at point {}, neuron {} (counting from 1). "
                          "Leave that point out of every network, or mend the one that made it.",
                          matrix[places[0]], first + places[0] % count + 1, places[0] / count + 1));
  }
  return matrix;
}

arma::mat to_matrix(const Layer& layer) {
  return read_finite(layer, 0, layer.points);
}

arma::vec point_norms(const arma::mat& values) {
  arma::vec squares(values.n_rows);
  bool varies = false;
  for (arma::uword neuron = 0; neuron < values.n_cols; ++neuron) {
    const arma::vec column = values.unsafe_col(neuron);
    squares += arma::square(column);
    varies = varies || arma::any(column != column.front());
  }
  if (!varies) {
    refuse_constant_layer();
  }
  if (!squares.is_finite()) {
    throw Error(ErrorCode::not_finite, "Its values are too large to square. Scale them down.");
  }
  return arma::sqrt(squares);
}

arma::mat narrowed(const arma::mat& values) {
  arma::mat rotation;
  arma::mat triangle;
  arma::qr_econ(rotation, triangle, values.t());
  return triangle.t();
}

Layer to_layer(Cell name, arma::mat values) {
  const auto kept = std::make_shared<const arma::mat>(std::move(values));
  Layer layer{std::move(name), {kept->n_cols}, kept->n_rows};
  layer.read = [kept](std::size_t first, std::size_t count, double* to) {
    for (arma::uword neuron = 0; neuron < kept->n_cols; ++neuron) {
      to = std::copy_n(kept->colptr(neuron) + first, count, to);
    }
  };
  return layer;
}

Centred::Centred(Layer layer)
    : layer_(std::move(layer)), origin_(read_finite(layer_, 0, 1).t()), offsets_(neurons()) {
  arma::vec squares(neurons());
  for (std::size_t index = 0; index < chunks(); ++index) {
    Columns<double> shifted = read(index);
    for_each_run(shifted, [&](std::size_t neuron, arma::vec& values) {
      values -= origin_[neuron];
      offsets_[neuron] += arma::accu(values) / static_cast<double>(points());
      squares[neuron] += arma::dot(values, values);
    });
    if (points() * neurons() <= most_held_values || chunks() == 1) {
      held_.push_back(std::make_shared<Columns<double>>(std::move(shifted)));
    }
  }
  for (const auto& each : held_) {
    for_each_run(*each, [&](std::size_t neuron, arma::vec& values) { values -= offsets_[neuron]; });
  }
  means = origin_ + offsets_;
  spreads = arma::sqrt(arma::abs(squares - static_cast<double>(points()) * arma::square(offsets_)));
  if (!spreads.is_finite()) {
    throw Error(ErrorCode::not_finite, "Its values are too large to square. Scale them down.");
  }
  if (spreads.max() == 0) {
    refuse_constant_layer();
  }
}

std::size_t Centred::chunks() const {
  return (points() + chunk_points - 1) / chunk_points;
}

Columns<double> Centred::read(std::size_t index) const {
  const std::size_t first = index * chunk_points;
  return Columns<double>(read_finite(layer_, first, std::min(chunk_points, points() - first)));
}

std::shared_ptr<const Columns<double>> Centred::chunk(std::size_t index) const {
  if (is_held()) {
    return held_[index];
  }
  const auto fresh = std::make_shared<Columns<double>>(read(index));
  for_each_run(*fresh, [&](std::size_t neuron, arma::vec& values) {
    values = values - origin_[neuron] - offsets_[neuron];
  });
  return fresh;
}

arma::mat Centred::matrix() const {
  arma::mat whole(points(), neurons(), arma::fill::none);
  for (std::size_t index = 0; index < chunks(); ++index) {
    const arma::mat part = chunk(index)->matrix();
    whole.submat(index * chunk_points, 0, arma::size(part)) = part;
  }
  return whole;
}

arma::mat Centred::gram(const arma::mat& mixture) const {
  const std::size_t size = mixture.empty() ? neurons() : mixture.n_cols;
  arma::mat total(size, size);
  for (std::size_t index = 0; index < chunks(); ++index) {
    const auto part = mixture.empty()
                          ? chunk(index)
                          : std::make_shared<Columns<double>>(chunk(index)->times<double>(mixture));
    total += part->products(*part);
  }
  return total;
}

arma::mat Centred::point_products() const {
  const Columns<double> turned(matrix().t());
  return turned.products(turned);
}

Centred Centred::narrowed() const {
  if (neurons() <= points()) {
    return *this;
  }
  return Centred(to_layer(layer_.name, strata::narrowed(matrix())));
}

arma::vec squared_distances_below(const Centred& layer) {
  constexpr double rounding = 1e-14;
  const arma::mat values = layer.matrix();
  const arma::vec own = arma::sum(arma::square(values), 1);
  const PointProducts<double> products(values);
  arma::vec squares(layer.points() * (layer.points() - 1) / 2, arma::fill::none);
  parallel_for(products.bands(), [&](std::size_t band) {
    products.visit_band(band, [&](std::size_t point, std::size_t first, auto dots) {
      double* to = squares.memptr() + point * (point - 1) / 2 + first;
      const double* others = own.memptr() + first;
      const double mine = own[point];
      for (std::size_t i = 0, end = std::min(dots.size(), point - first); i < end; ++i) {
        const double square = mine + others[i] - 2 * dots[i];
        to[i] = square > rounding * (mine + others[i]) ? square : 0;
      }
    });
  });
  return squares;
}

arma::mat squared_distances(const Centred& layer) {
  const arma::vec below = squared_distances_below(layer);
  arma::mat squares(layer.points(), layer.points());
  for (std::size_t point = 1; point < layer.points(); ++point) {
    std::copy_n(&below[point * (point - 1) / 2], point, squares.colptr(point));
  }
  return arma::symmatu(squares);
}

template <class T>
Projected<T>::Projected(const Centred& layer, arma::mat mixture)
    : layer_(layer), mixture_(std::move(mixture)), points_(layer.points()),
      chunks_(layer.chunks()) {
  hold_if_small();
}

template <class T>
Projected<T>::Projected(const Centred& layer, double factor)
    : layer_(layer), factor_(factor), points_(layer.points()), chunks_(layer.chunks()) {
  hold_if_small();
}

template <class T>
Projected<T>::Projected(const Centred& layer, std::size_t chunks, arma::vec factors)
    : layer_(layer), factors_(std::move(factors)), points_(layer.points()), chunks_(chunks) {
  hold_if_small();
}

template <class T> Projected<T> Projected<T>::standardised(const Centred& layer) {
  return {layer, layer.chunks(), (layer.spreads > 0) / (layer.spreads + (layer.spreads == 0))};
}

template <class T>
Projected<T>::Projected(const arma::mat& values)
    : points_(values.n_rows), chunks_((points_ + chunk_points - 1) / chunk_points) {
  for (std::size_t first = 0; first < points_; first += chunk_points) {
    held_.push_back(std::make_shared<Columns<T>>(
        arma::mat(values.rows(first, std::min(first + chunk_points, points_) - 1))));
  }
}

template <class T>
std::optional<Projected<T>> Projected<T>::permuted(const std::vector<std::size_t>& order) const {
  if (layer_) {
    return std::nullopt;
  }
  Projected made = *this;
  made.held_ = reordered(held_, order);
  made.rounded_ = reordered(rounded_, order);
  return made;
}

template <class T> void Projected<T>::round_if_wide(double epsilon) {
  if constexpr (std::is_same_v<T, double>) {
    const std::size_t fewest = epsilon < std::numeric_limits<float>::epsilon()
                                   ? fewest_rounded_doubles
                                   : fewest_rounded_floats;
    if (!held_.empty() && held_.front()->size() >= fewest) {
      for (const auto& each : std::exchange(held_, {})) {
        rounded_.push_back(std::make_shared<Columns<float>>(each->template times<float>(1.0)));
      }
    }
  }
}

template <class T> double Projected<T>::tolerance(const Projected& other) const {
  const bool is_exact = std::is_same_v<T, double> && rounded_.empty() && other.rounded_.empty();
  return is_exact ? 1e-10 : 1e-7;
}

template <class T> void Projected<T>::hold_if_small() {
  if (layer_->is_held()) {
    while (held_.size() < chunks_) {
      held_.push_back(chunk(held_.size()));
    }
    layer_.reset();
  }
}

template <class T> std::shared_ptr<const Columns<T>> Projected<T>::chunk(std::size_t index) const {
  if (index < held_.size()) {
    return held_[index];
  }
  if (index < rounded_.size()) {
    return std::make_shared<Columns<T>>(rounded_[index]->template times<T>(1.0));
  }
  const auto plain = layer_->chunk(index);
  if (!factors_.empty()) {
    const arma::uvec kept = arma::find(factors_);
    const auto scaled = std::make_shared<Columns<T>>(plain->points(), kept.size());
    for (std::size_t block = 0; block < plain->blocks(); ++block) {
      for (std::size_t i = 0; i < kept.size(); ++i) {
        std::ranges::transform(
            plain->run(block, kept[i]), scaled->block(block).at(i),
            [factor = factors_[kept[i]]](double value) { return static_cast<T>(factor * value); });
      }
    }
    return scaled;
  }
  return std::make_shared<Columns<T>>(mixture_.empty() ? plain->template times<T>(factor_)
                                                       : plain->template times<T>(mixture_));
}

template <class T> arma::mat Projected<T>::products(const Projected& other) const {
  arma::mat total;
  for (std::size_t index = 0; index < chunks_; ++index) {
    arma::mat part;
    if (!rounded_.empty() && !other.rounded_.empty()) {
      part = rounded_[index]->products(*other.rounded_[index]);
    } else {
      const auto mine = chunk(index);
      part = mine->products(&other == this ? *mine : *other.chunk(index));
    }
    if (index == 0) {
      total = std::move(part);
    } else {
      total += part;
    }
  }
  return total;
}

template <class T> arma::mat Projected<T>::times(const arma::mat& mixture) const {
  arma::mat whole;
  for (std::size_t index = 0; index < chunks_; ++index) {
    const arma::mat part =
        mixture.empty()
            ? chunk(index)->matrix()
            : chunk(index)->template times<T>(arma::conv_to<arma::Mat<T>>::from(mixture)).matrix();
    whole.resize(points_, part.n_cols);
    whole.submat(index * chunk_points, 0, arma::size(part)) = part;
  }
  return whole;
}

template class Projected<float>;
template class Projected<double>;

} // namespace strata
