// Partition refinement: each layer splits the groups by a few random projections of its values.
#include <strata/core/repeats.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <unordered_map>

namespace strata {
namespace {

constexpr std::size_t projection_count = 3;

/// One value for each input.
using Projection = std::vector<double>;

std::array<Projection, projection_count> project_layer(const Layer& layer) {
  constexpr std::size_t max_chunk_values = 1 << 20;
  const std::size_t chunk_size =
      std::max<std::size_t>(max_chunk_values / layer.neurons() / point_multiple, 1) *
      point_multiple;
  std::array<Projection, projection_count> projections;
  projections.fill(Projection(layer.points));
  std::vector<double> values(std::min(chunk_size, layer.points) * layer.neurons());
  const Random random = Random(0).stream("repeats");
  for (std::size_t first = 0; first < layer.points; first += chunk_size) {
    const std::size_t count = std::min(chunk_size, layer.points - first);
    layer.read(first, count, values.data());
    for (std::size_t neuron = 0; neuron < layer.neurons(); ++neuron) {
      for (std::size_t k = 0; k < projection_count; ++k) {
        const double weight = random.uniform(neuron * projection_count + k) - 0.5;
        for (std::size_t i = 0; i < count; ++i) {
          projections[k][first + i] += weight * values[neuron * count + i];
        }
      }
    }
  }
  return projections;
}

/// A framework rounds one input differently in batches of different sizes. The tolerance covers
/// that, and stays far below the differences between inputs.
double compute_tolerance(const Projection& values, double epsilon) {
  constexpr double rounding_factor = 64;
  constexpr double max_range_fraction = 1e-5;
  const auto [low, high] = std::ranges::minmax(values);
  const double rounding_error = rounding_factor *
                                std::min<double>(epsilon, std::numeric_limits<float>::epsilon()) *
                                std::max(std::abs(low), std::abs(high));
  const bool is_constant = high - low <= rounding_error;
  return is_constant ? rounding_error : std::min(rounding_error, max_range_fraction * (high - low));
}

class Partition {
public:
  explicit Partition(std::size_t input_count) : labels_(input_count), candidates_(input_count) {
    std::ranges::iota(candidates_, 0);
  }

  /// Splits the groups whose inputs differ in `layer`. It reads only the inputs that are not yet
  /// known to be unique, and a few others that show the range of the values.
  void refine(const Layer& layer) {
    if (candidates_.empty()) {
      return;
    }
    constexpr std::size_t reference_count = 16;
    std::vector<std::size_t> inputs = candidates_;
    for (std::size_t i = 0; i < reference_count; ++i) {
      inputs.push_back(i * layer.points / reference_count);
    }
    const bool reads_all = candidates_.size() == layer.points;
    for (Projection& values : project_layer(reads_all ? layer : picked(layer, inputs))) {
      // The consumer of the layer reports a value that is not finite, with its position.
      std::ranges::replace_if(values, [](double value) { return !std::isfinite(value); }, 0);
      split_groups(values, compute_tolerance(values, layer.epsilon));
    }
    std::vector<std::size_t> sizes(label_count_);
    for (const std::size_t input : candidates_) {
      ++sizes[labels_[input]];
    }
    std::erase_if(candidates_, [&](std::size_t input) { return sizes[labels_[input]] == 1; });
  }

  InputGroups to_groups() const {
    std::unordered_map<std::size_t, std::size_t> indices;
    InputGroups groups;
    for (const std::size_t label : labels_) {
      groups.of_input.push_back(indices.try_emplace(label, indices.size()).first->second);
    }
    groups.count = indices.size();
    return groups;
  }

private:
  /// `values` starts with an entry for each of `candidates_`.
  void split_groups(const Projection& values, double tolerance) {
    std::vector<std::tuple<std::size_t, double, std::size_t>> entries;
    entries.reserve(candidates_.size());
    for (std::size_t i = 0; i < candidates_.size(); ++i) {
      entries.emplace_back(labels_[candidates_[i]], values[i], candidates_[i]);
    }
    std::ranges::sort(entries);
    std::optional<std::size_t> previous_label;
    double upper_bound = 0;
    for (const auto& [label, value, input] : entries) {
      if (label != previous_label || value > upper_bound) {
        previous_label = label;
        upper_bound = value + tolerance;
        ++label_count_;
      }
      labels_[input] = label_count_ - 1;
    }
  }

  std::vector<std::size_t> labels_;
  std::vector<std::size_t> candidates_; ///< The inputs that share a label with another, ascending.
  std::size_t label_count_ = 1;
};

/// The network's inputs as a layer, if they are known. On a graph a vertex's input is its whole
/// neighbourhood, which only the layers show.
std::optional<Layer> find_input_layer(const Activations& network) {
  const std::size_t input_count = network.layers.front().points;
  const Batch* batch = network.points ? &network.points->batch : nullptr;
  if (batch == nullptr || batch->graph || batch->inputs.empty() || batch->points != input_count) {
    return std::nullopt;
  }
  Layer layer{.shape = {batch->inputs.size() / input_count}, .points = input_count};
  layer.read = [batch](std::size_t first, std::size_t count, double* to) {
    for (std::size_t row = 0; row < batch->inputs.size(); row += batch->points) {
      to = std::copy_n(&batch->inputs[row + first], count, to);
    }
  };
  return layer;
}

} // namespace

InputGroups group_repeated_inputs(std::span<const Activations* const> networks) {
  Partition partition(networks.front()->layers.front().points);
  if (const auto inputs = find_input_layer(*networks.front())) {
    partition.refine(*inputs);
    return partition.to_groups();
  }
  for (const Activations* network : networks) {
    for (const Layer& layer : network->layers) {
      partition.refine(layer);
    }
  }
  return partition.to_groups();
}

} // namespace strata
