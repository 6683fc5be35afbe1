#include <strata/core/activations.hpp>

#include <algorithm>
#include <map>
#include <numeric>
#include <queue>
#include <ranges>

namespace strata {
namespace {

/// Points that are not wanted are read too, rather than start a new read for so few.
constexpr std::size_t longest_gap = 32;

/// Reads a range of points in parts of bounded size, and calls `visit(first, count, values)`.
template <class Visit>
void in_parts(const Layer& layer, std::size_t first, std::size_t count, const Visit& visit) {
  const std::size_t most =
      std::max<std::size_t>((1 << 20) / layer.neurons() / point_multiple, 1) * point_multiple;
  std::vector<double> values(std::min(most, count) * layer.neurons());
  for (const std::size_t end = first + count; first < end; first += most) {
    layer.read(first, std::min(most, end - first), values.data());
    visit(first, std::min(most, end - first), values.data());
  }
}

/// `wanted` has pairs of a point and its place in `to`, in rising order. It reads each stretch of
/// them once.
void read_wanted(const Layer& layer, std::span<const std::pair<std::size_t, std::size_t>> wanted,
                 double* to) {
  for (auto next = wanted.begin(); next != wanted.end();) {
    const auto gap = std::adjacent_find(
        next, wanted.end(), [](auto a, auto b) { return b.first > a.first + longest_gap; });
    const std::size_t last = gap == wanted.end() ? wanted.back().first : gap->first;
    in_parts(layer, next->first, last + 1 - next->first,
             [&](std::size_t start, std::size_t size, const double* values) {
               const auto end =
                   std::lower_bound(next, wanted.end(), std::pair(start + size, std::size_t{0}));
               for (std::size_t neuron = 0; neuron < layer.neurons(); ++neuron) {
                 for (const auto& [point, place] : std::span(next, end)) {
                   to[neuron * wanted.size() + place] = values[neuron * size + point - start];
                 }
               }
               next = end;
             });
  }
}

/// The positions of each point that count: those in its mask, or all.
class KeptPositions {
public:
  explicit KeptPositions(const Layer& layer)
      : mask_(layer.mask), points_(layer.points), all_(layer.positions()) {
    std::ranges::iota(all_, 0);
  }

  std::span<const std::uint32_t> of(std::size_t point) const {
    return mask_ ? mask_->of(point) : all_;
  }
  /// How many the points before this one have.
  std::size_t before(std::size_t point) const {
    return mask_ ? mask_->starts[point] : point * all_.size();
  }
  std::size_t count() const { return before(points_); }
  Token at(std::size_t index) const {
    if (!mask_) {
      return {index / all_.size(), index % all_.size()};
    }
    const auto after = std::ranges::upper_bound(mask_->starts, index);
    return {static_cast<std::size_t>(after - mask_->starts.begin() - 1), mask_->kept[index]};
  }

private:
  std::shared_ptr<const Mask> mask_;
  std::size_t points_;
  std::vector<std::uint32_t> all_;
};

/// Each feature's mean over those of a point's positions that `choose` leaves.
template <class Choose> Layer mean_over(const Layer& layer, Choose choose) {
  Layer view{layer.name, {layer.shape.features}, layer.points, layer.epsilon};
  view.token = layer.token;
  view.read = [layer, choose, kept = KeptPositions(layer)](std::size_t first, std::size_t count,
                                                           double* to) {
    in_parts(layer, first, count, [&](std::size_t start, std::size_t size, const double* values) {
      for (std::size_t feature = 0; feature < layer.shape.features; ++feature) {
        const double* own = values + feature * layer.positions() * size;
        for (std::size_t i = 0; i < size; ++i) {
          const std::span<const std::uint32_t> positions = choose(kept.of(start + i));
          double sum = 0;
          for (const std::size_t position : positions) {
            sum += own[position * size + i];
          }
          to[feature * count + start - first + i] = sum / static_cast<double>(positions.size());
        }
      }
    });
  };
  return view;
}

/// A sample of tokens, in which teams of inputs of one length have the same positions. Those can
/// then change places in a permutation test.
std::vector<std::size_t> sample_in_teams(const Layer& layer, std::size_t count) {
  constexpr std::size_t team_size = 8;
  std::map<std::size_t, std::size_t> inputs_by_length;
  std::priority_queue<std::pair<std::uint64_t, std::size_t>> lowest;
  for (std::size_t first = 0, end = 0; first < layer.points; first = end) {
    const std::size_t input = layer.token(first).input;
    while (end < layer.points && layer.token(end).input == input) {
      ++end;
    }
    const Random team = Random(end - first).stream(inputs_by_length[end - first]++ / team_size);
    for (std::size_t point = first; point < end; ++point) {
      const std::pair entry(team.bits(point - first), point);
      if (lowest.size() < count) {
        lowest.push(entry);
      } else if (entry < lowest.top()) {
        lowest.pop();
        lowest.push(entry);
      }
    }
  }
  std::vector<std::size_t> points;
  for (; !lowest.empty(); lowest.pop()) {
    points.push_back(lowest.top().second);
  }
  std::ranges::sort(points);
  return points;
}

/// The layer's points `place(0)`, `place(1)` and so on.
Layer picked_by(const Layer& layer, std::size_t points,
                const std::function<std::size_t(std::size_t)>& place) {
  Layer view = layer;
  view.points = points;
  view.read = [layer, place](std::size_t first, std::size_t count, double* to) {
    std::vector<std::pair<std::size_t, std::size_t>> wanted(count);
    for (std::size_t i = 0; i < count; ++i) {
      wanted[i] = {place(first + i), i};
    }
    std::ranges::sort(wanted);
    read_wanted(layer, wanted, to);
  };
  if (layer.token) {
    view.token = [token = layer.token, place](std::size_t point) { return token(place(point)); };
  }
  if (layer.mask) {
    auto mask = std::make_shared<Mask>();
    mask->is_shuffled = layer.mask->is_shuffled;
    for (std::size_t point = 0; point < points; ++point) {
      mask->kept.append_range(layer.mask->of(place(point)));
      mask->starts.push_back(mask->kept.size());
    }
    view.mask = std::move(mask);
  }
  return view;
}

auto shuffled_place(const Layer& layer, const Random& random) {
  const std::size_t run =
      layer.points * layer.neurons() > (1 << 24) && layer.points > (1 << 16) ? 64 : 1;
  return [random, run, runs = layer.points / run](std::size_t point) {
    return point / run < runs ? random.permuted(point / run, runs) * run +
                                    random.stream(point / run).permuted(point % run, run)
                              : point;
  };
}

} // namespace

Layer masked(const Layer& layer, std::shared_ptr<const Mask> mask) {
  Layer view = layer;
  view.mask = mask;
  view.read = [layer, mask = std::move(mask)](std::size_t first, std::size_t count, double* to) {
    layer.read(first, count, to);
    std::vector<std::uint8_t> is_kept(layer.positions() * count);
    for (std::size_t i = 0; i < count; ++i) {
      for (const std::size_t position : mask->of(first + i)) {
        is_kept[position * count + i] = 1;
      }
    }
    for (std::size_t feature = 0; feature < layer.shape.features; ++feature) {
      double* own = to + feature * is_kept.size();
      for (std::size_t i = 0; i < is_kept.size(); ++i) {
        own[i] = is_kept[i] != 0 ? own[i] : 0;
      }
    }
  };
  return view;
}

Layer positions_as_points(const Layer& layer) {
  const KeptPositions kept(layer);
  Layer view{layer.name, {layer.shape.features}, kept.count(), layer.epsilon};
  view.token = [kept](std::size_t point) { return kept.at(point); };
  view.read = [layer, kept](std::size_t first, std::size_t count, double* to) {
    const std::size_t first_input = kept.at(first).input;
    in_parts(layer, first_input, kept.at(first + count - 1).input + 1 - first_input,
             [&](std::size_t start, std::size_t inputs, const double* values) {
               const std::size_t begin = std::max(first, kept.before(start));
               const std::size_t end = std::min(first + count, kept.before(start + inputs));
               std::vector<std::size_t> offsets(end - begin);
               for (std::size_t point = begin; point < end; ++point) {
                 const Token token = kept.at(point);
                 offsets[point - begin] = token.position * inputs + token.input - start;
               }
               for (std::size_t feature = 0; feature < layer.shape.features; ++feature) {
                 const double* own = values + feature * layer.positions() * inputs;
                 std::ranges::transform(offsets, to + feature * count + begin - first,
                                        [own](std::size_t offset) { return own[offset]; });
               }
             });
  };
  return view;
}

Layer pooled(const Layer& layer) {
  return mean_over(layer, [](auto positions) { return positions; });
}

const std::vector<std::string>& position_choices() {
  static const std::vector<std::string> choices{"points", "neurons", "pooled",
                                                "mean",   "first",   "last"};
  return choices;
}

Layer arranged(const Layer& layer, const std::string& positions) {
  if (layer.positions() == 1 || positions == "neurons") {
    return layer;
  }
  if (positions == "points") {
    return positions_as_points(layer);
  }
  if (positions == "first") {
    return mean_over(layer, [](auto kept) { return kept.first(1); });
  }
  if (positions == "last") {
    return mean_over(layer, [](auto kept) { return kept.last(1); });
  }
  return pooled(layer);
}

std::string name_points(const Layer& layer, const std::string& positions) {
  if (layer.positions() == 1) {
    return "inputs";
  }
  const std::string inputs = layer.has_tokens ? "sequences" : "images";
  const std::string parts = layer.has_tokens ? "tokens" : "positions";
  const std::string padding = layer.mask ? " without padding" : "";
  if (positions == "neurons") {
    return "whole " + inputs + padding;
  }
  if (positions == "points") {
    return parts + padding;
  }
  if (positions == "first" || positions == "last") {
    return positions + " " + parts + padding;
  }
  return "means of " + inputs + padding;
}

Layer picked(const Layer& layer, std::vector<std::size_t> points) {
  const auto kept = std::make_shared<const std::vector<std::size_t>>(std::move(points));
  return picked_by(layer, kept->size(), [kept](std::size_t point) { return (*kept)[point]; });
}

Layer sampled(const Layer& layer, std::size_t count) {
  if (layer.token) {
    // Planning makes this view too, and never looks at its points.
    const auto points = std::make_shared<Memo<std::vector<std::size_t>>>(
        [layer, count] { return sample_in_teams(layer, count); });
    return picked_by(layer, count, [points](std::size_t point) { return (*points->get())[point]; });
  }
  const auto place = [all = layer.points](std::size_t point) {
    return Random(0).permuted(point, all);
  };
  Layer view = picked_by(layer, count, place);
  view.token = [place](std::size_t point) { return Token{place(point)}; };
  return view;
}

Layer shuffled(const Layer& layer, const Random& random) {
  Layer view = picked_by(layer, layer.points, shuffled_place(layer, random));
  if (view.mask) {
    view.mask = std::make_shared<const Mask>(view.mask->starts, view.mask->kept, true);
  }
  return view;
}

std::vector<std::size_t> shuffled_order(const Layer& layer, const Random& random) {
  return {std::from_range, std::views::iota(std::size_t{0}, layer.points) |
                               std::views::transform(shuffled_place(layer, random))};
}

} // namespace strata
