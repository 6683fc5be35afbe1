#include "sdk/networks/kernel/jets.hpp"
#include "sdk/networks/workspace.hpp"

#include <strata/core/error.hpp>
#include <strata/core/parallel.hpp>
#include <strata/networks/evaluator.hpp>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>
#include <utility>

namespace strata {

/// The forward and backward passes over one tile.
template <class T> class Evaluator<T>::Passes {
public:
  explicit Passes(std::shared_ptr<const Architecture> shared)
      : owner(std::move(shared)), network(*owner), space(network),
        mixes_points(network.mixes_points()) {
    for (const auto& node : network.nodes()) {
      const bool is_trained = node.weights > 0 && !node.layout.is_fixed;
      own_places.push_back(is_trained ? std::optional(node.first_weight) : std::nullopt);
      products_ += node.weights * node.layout.output.height * node.layout.output.width;
    }
  }

  /// Takes each tile of `range` forwards as far as `last_node`, and then calls `visit()`.
  /// A term that sums over its points gets them as one tile.
  template <class Visit>
  void for_each_tile(const Channels& wanted, const Term* term, const Batch& given, PointRange range,
                     std::span<const T> flat, std::size_t last_node, const Visit& visit) {
    if (flat.size() != network.weights() ||
        given.inputs.size() != (given.sparse_inputs ? 0 : network.size(0) * given.points)) {
      throw Error(ErrorCode::shape_mismatch,
                  "The weights or the batch's inputs do not have the network's sizes.");
    }
    channels = &wanted;
    batch = &given;
    weights = flat.data();
    const bool is_whole = mixes_points || (term != nullptr && term->summed_over);
    if (is_whole) {
      range = {0, given.points};
    }
    const std::size_t most = is_whole ? range.count : tile_points(wanted);
    std::size_t arranged = 0;
    for (std::size_t done = 0; done < range.count; done += most) {
      tile = {range.first + done, std::min(most, range.count - done)};
      if (arranged != padded(tile.count)) {
        arranged = padded(tile.count);
        space.arrange(wanted, arranged, term != nullptr ? term->scratch_rows : 0,
                      !given.sparse_inputs || last_node == 0 || needs_dense_inputs());
        seed_derivatives();
      }
      load_inputs();
      for (std::size_t node = 1; node <= last_node; ++node) {
        network.nodes()[node].op->forward(pass(node));
      }
      visit();
    }
  }

  /// `range` in runs of whole tiles, each long enough to be worth waking a core for, and to dwarf
  /// the adding up of its gradient. They depend on sizes alone.
  std::vector<PointRange> shares(const Channels& wanted, PointRange range) const {
    constexpr std::size_t most_shares = 8;
    constexpr std::size_t least_products = 1 << 23;
    constexpr std::size_t least_uses_of_a_weight = 512;
    const std::size_t least = std::max(least_products, least_uses_of_a_weight * network.weights());
    const std::size_t count =
        std::min(most_shares, range.count * wanted.size() * products_ / least);
    if (count < 2 || mixes_points) {
      return {range};
    }
    const std::size_t tile_size = tile_points(wanted);
    const std::size_t each =
        (range.count + count * tile_size - 1) / (count * tile_size) * tile_size;
    std::vector<PointRange> found;
    for (std::size_t done = 0; done < range.count; done += each) {
      found.push_back({range.first + done, std::min(each, range.count - done)});
    }
    return found;
  }

  /// Calls `work(passes, share)` for each of `count` shares. An idle core that takes one gets
  /// passes of its own.
  template <class Work> void share_out(std::size_t count, const Work& work) {
    if (count == 1) {
      return work(*this, 0);
    }
    std::mutex mutex;
    std::vector<Passes*> idle{this};
    for (const auto& helper : helpers_) {
      idle.insert(idle.begin(), helper.get());
    }
    parallel_for(count, [&](std::size_t share) {
      std::unique_lock lock(mutex);
      if (idle.empty()) {
        idle.push_back(helpers_.emplace_back(std::make_unique<Passes>(owner)).get());
      }
      Passes* passes = idle.back();
      idle.pop_back();
      lock.unlock();
      work(*passes, share);
      lock.lock();
      idle.push_back(passes);
    });
  }

  double loss(const Term& term, const Batch& given, PointRange range, std::span<const T> flat,
              const Gradients<T>& gradients) {
    const bool goes_back =
        !gradients.weights.empty() || !gradients.inputs.empty() || !gradients.edges.empty();
    double total = 0;
    for_each_tile(term.channels, &term, given, range, flat, network.output_node(), [&] {
      total += term.loss(outputs(goes_back));
      if (goes_back) {
        backward(gradients, {});
      }
      if (!gradients.inputs.empty()) {
        add_input_gradient(gradients.inputs);
      }
    });
    return total;
  }

  Outputs<T> outputs(bool wants_adjoint) const {
    return {.batch = *batch,
            .first = tile.first,
            .count = tile.count,
            .inputs = space.values.front(),
            .values = space.values.back(),
            .adjoint = wants_adjoint ? space.adjoint(network.output_node()) : Tile<T>{},
            .scratch = space.term_scratch};
  }

  /// From the output's adjoint, down to the first node whose adjoint is of use.
  void backward(const Gradients<T>& gradients, const Tile<T>& jacobian) {
    const GradientPlaces& places = gradients.places != nullptr ? *gradients.places : own_places;
    const std::size_t lowest = lowest_node(gradients, places);
    for (std::size_t i = network.output_node(); i >= std::max<std::size_t>(lowest, 1); --i) {
      const auto& node = network.nodes()[i];
      if (!space.is_live(i)) {
        continue;
      }
      const auto& routes = space.routes(i);
      input_adjoints.clear();
      for (std::size_t k = 0; k < routes.size(); ++k) {
        const std::size_t input = node.inputs[k];
        input_adjoints.push_back(input >= lowest ? space.adjoint(input, routes[k].buffer)
                                                 : Tile<T>{});
      }
      Backward<T> adjoints{.output = space.adjoint(i), .inputs = input_adjoints};
      if (!gradients.edges.empty()) {
        adjoints.edges = gradients.edges.data();
      }
      const std::optional<std::size_t> place = places[i];
      if (place && !gradients.weights.empty()) {
        adjoints.weights = &gradients.weights[*place];
      }
      if (place && jacobian) {
        adjoints.by_point = {.data = jacobian.at(*place),
                             .rows = node.weights,
                             .channels = 1,
                             .points = adjoints.output.points,
                             .pitch = jacobian.pitch};
      }
      if (adjoints.by_point && !node.op->gives_point_gradients()) {
        backward_point_by_point(i, adjoints);
      } else {
        node.op->backward(pass(i), adjoints);
      }
      add_spare_adjoints(i);
    }
  }

  void residuals(const Term& term, const Batch& given, PointRange range, std::size_t which,
                 std::span<const T> flat, std::span<T> values, const Tile<T>& jacobian,
                 const GradientPlaces* places)
    requires std::is_same_v<T, double>
  {
    for_each_tile(term.channels, &term, given, range, flat, network.output_node(), [&] {
      const std::size_t offset = tile.first - range.first;
      term.residual(outputs(bool(jacobian)), which, &values[offset]);
      if (jacobian) {
        Tile<T> block = jacobian;
        block.data += offset;
        backward({.places = places}, block);
      }
    });
  }

  void add_input_gradient(std::span<T> gradient) const {
    const Tile<T> adjoint = space.adjoint(0);
    for (std::size_t row = 0; row < adjoint.rows; ++row) {
      T* to = &gradient[row * batch->points + tile.first];
      std::transform(to, to + tile.count, adjoint.at(row), to, std::plus());
    }
  }

  std::shared_ptr<const Architecture> owner;
  const Architecture& network;
  Workspace<T> space;
  bool mixes_points;
  PointRange tile;
  AlignedVector<T> share_gradients;

private:
  /// A kilobyte a row: long enough for the dot products of the weight gradient, and short enough
  /// for the second-level cache. A narrow network has room for two, which halves the calls.
  std::size_t tile_points(const Channels& wanted) const {
    constexpr std::size_t narrow = 40;
    const bool is_narrow = std::ranges::all_of(
        network.nodes(), [](const auto& node) { return node.layout.output.size() <= narrow; });
    const std::size_t bytes = is_narrow ? 2048 : 1024;
    if (std::ranges::any_of(network.nodes(),
                            [](auto& node) { return node.op && node.op->wants_packed_rows(); })) {
      return point_multiple;
    }
    return padded(std::max<std::size_t>(bytes / sizeof(T) / wanted.size(), 1));
  }

  std::size_t lowest_node(const Gradients<T>& gradients, const GradientPlaces& places) const {
    if (!gradients.inputs.empty()) {
      return 0;
    }
    if (!gradients.edges.empty()) {
      return 1;
    }
    const auto has_place = [](const auto& place) { return place.has_value(); };
    return std::ranges::find_if(places, has_place) - places.begin();
  }

  /// The weights' gradient at one point is their whole gradient for an adjoint that is 0 at all
  /// other points. An op may spoil its scratch on the way back, so it goes forwards again each
  /// time.
  void backward_point_by_point(std::size_t index, Backward<T> adjoints) {
    const Op& op = *network.nodes()[index].op;
    const Tile<T> by_point = std::exchange(adjoints.by_point, {});
    const Tile<T> output = adjoints.output;
    whole_adjoint.assign(output.data, output.at(output.rows));
    point_gradient.resize(by_point.rows);
    adjoints.weights = point_gradient.data();
    for (std::size_t point = 0; point < output.points; ++point) {
      std::ranges::fill(point_gradient, T{0});
      std::fill(output.data, output.at(output.rows), T{0});
      for (std::size_t row = 0; row < output.rows; ++row) {
        for (std::size_t channel = 0; channel < output.channels; ++channel) {
          T* entry = output.at(row, channel) + point;
          *entry = whole_adjoint[entry - output.data];
        }
      }
      op.backward(pass(index), adjoints);
      op.forward(pass(index));
      for (std::size_t weight = 0; weight < by_point.rows; ++weight) {
        by_point.at(weight)[point] = point_gradient[weight];
      }
    }
    std::ranges::copy(whole_adjoint, output.data);
    op.backward(pass(index), adjoints);
  }

  /// The inputs' own derivatives: ∂xᵢ/∂xⱼ is 1 or 0, and all higher ones are 0.
  void seed_derivatives() {
    const Tile<T>& input = space.values[0];
    for (std::size_t channel = 1; channel < input.channels; ++channel) {
      const Derivative& derivative = (*channels)[channel].begin()->first;
      for (std::size_t row = 0; row < input.rows; ++row) {
        const bool is_own = row < max_coordinates && derivative == along(row);
        std::fill_n(input.at(row, channel), input.points, is_own ? 1 : 0);
      }
    }
  }

  bool needs_dense_inputs() const {
    return std::ranges::any_of(network.nodes(), [](const auto& node) {
      return std::ranges::contains(node.inputs, 0) && !node.op->reads_sparse_inputs();
    });
  }

  void scatter_inputs(const SparseGraph& features, const Tile<T>& input) const {
    if (input.rows == 0) {
      return;
    }
    std::fill_n(input.data, input.rows * input.pitch, T{0});
    for (std::size_t p = 0; p < tile.count; ++p) {
      const std::size_t point = tile.first + p;
      for (std::size_t i = features.starts[point]; i < features.starts[point + 1]; ++i) {
        input.at(features.neighbours[i])[p] = static_cast<T>(features.weights[i]);
      }
    }
  }

  void load_inputs() {
    const Tile<T>& input = space.values[0];
    if (batch->sparse_inputs) {
      return scatter_inputs(*batch->sparse_inputs, input);
    }

    for (std::size_t row = 0; row < input.rows; ++row) {
      T* end =
          std::copy_n(&batch->inputs[row * batch->points + tile.first], tile.count, input.at(row));
      std::fill(end, input.at(row) + input.points, end[-1]);
    }
  }

  Forward<T> pass(std::size_t index) {
    const auto& node = network.nodes()[index];
    input_values.clear();
    for (const std::size_t input : node.inputs) {
      input_values.push_back(space.values[input]);
    }
    return {.channels = *channels,
            .inputs = input_values,
            .output = space.values[index],
            .scratch = space.scratch[index],
            .weights = weights + node.first_weight,
            .batch = *batch,
            .count = tile.count,
            .shapes = node.shapes};
  }

  void add_spare_adjoints(std::size_t node) const {
    for (std::size_t k = 0; k < input_adjoints.size(); ++k) {
      if (input_adjoints[k] && space.routes(node)[k].is_spare) {
        const Tile<T> total = space.adjoint(network.nodes()[node].inputs[k]);
        kernel::run(kernel::Scale<T>{input_adjoints[k], total, 1, true});
      }
    }
  }

  const Channels* channels = nullptr;
  const Batch* batch = nullptr;
  const T* weights = nullptr;
  std::vector<Tile<T>> input_values, input_adjoints;
  GradientPlaces own_places;
  std::vector<T> whole_adjoint, point_gradient;
  std::size_t products_ = 0; ///< For one channel of one point, on the way forwards.
  std::vector<std::unique_ptr<Passes>> helpers_;
};

template <class T>
Evaluator<T>::Evaluator(std::shared_ptr<const Architecture> architecture)
    : passes_(std::make_unique<Passes>(std::move(architecture))) {}
template <class T> Evaluator<T>::Evaluator(Evaluator&&) noexcept = default;
template <class T> Evaluator<T>::~Evaluator() = default;

template <class T>
double Evaluator<T>::loss(const Term& term, const Batch& batch, std::span<const T> weights,
                          const Gradients<T>& gradients) {
  if (term.summed_over) {
    return passes_->loss(term, *term.summed_over, {0, term.summed_over->points}, weights,
                         gradients);
  }
  const std::vector<PointRange> shares = passes_->shares(term.channels, {0, batch.points});
  // Each share after the first has a gradient of its own, and those are added in order.
  const std::size_t size = gradients.weights.size();
  AlignedVector<T>& parts = passes_->share_gradients;
  parts.assign((shares.size() - 1) * size, T{0});
  std::vector<double> losses(shares.size());
  passes_->share_out(shares.size(), [&](Passes& passes, std::size_t share) {
    Gradients<T> own = gradients;
    if (share > 0) {
      own.weights = std::span(parts).subspan((share - 1) * size, size);
    }
    losses[share] = passes.loss(term, batch, shares[share], weights, own);
  });
  for (std::size_t first = 0; first < parts.size(); first += size) {
    std::ranges::transform(gradients.weights, std::span(parts).subspan(first, size),
                           gradients.weights.begin(), std::plus());
  }
  return std::accumulate(losses.begin(), losses.end(), 0.0);
}

template <class T>
void Evaluator<T>::activations(const Batch& batch, PointRange range, std::span<const T> weights,
                               std::size_t node, std::span<T> values) {
  static const Channels value_only;
  const std::vector<PointRange> shares = passes_->shares(value_only, range);
  passes_->share_out(shares.size(), [&](Passes& passes, std::size_t share) {
    passes.for_each_tile(value_only, nullptr, batch, shares[share], weights, node, [&] {
      const PointRange tile = passes.tile;
      const std::size_t first = std::max(tile.first, range.first);
      const std::size_t count = std::min(tile.count, range.count);
      const Tile<T>& layer = passes.space.values[node];
      for (std::size_t row = 0; row < layer.rows; ++row) {
        std::copy_n(layer.at(row) + (first - tile.first), count,
                    &values[row * range.count + (first - range.first)]);
      }
    });
  });
}

template <>
void Evaluator<double>::residuals(const Term& term, const Batch& batch, PointRange range,
                                  std::size_t which, std::span<const double> weights,
                                  std::span<double> values, const Tile<double>& jacobian,
                                  const GradientPlaces* places) {
  Passes& passes = *passes_;
  if (passes.mixes_points) {
    throw Error(ErrorCode::type_mismatch,
                "A network that mixes points has no Jacobian point by point.");
  }
  if (!term.summed_over) {
    return passes.residuals(term, batch, range, which, weights, values, jacobian, places);
  }
  // Each of the batch's points stands for the whole sum.
  const std::size_t count = term.summed_over->points;
  const double share = 1 / std::sqrt(batch.points);
  std::vector<double> parts(count);
  AlignedVector<double> memory(jacobian.rows * padded(count));
  const Tile<double> by_point{jacobian ? memory.data() : nullptr, jacobian.rows, 1, padded(count),
                              padded(count)};
  passes.residuals(term, *term.summed_over, {0, count}, which, weights, parts, by_point, places);
  std::fill_n(values.begin(), range.count, share * std::reduce(parts.begin(), parts.end()));
  for (std::size_t weight = 0; weight < jacobian.rows; ++weight) {
    const double sum = std::reduce(by_point.at(weight), by_point.at(weight) + count);
    std::fill_n(jacobian.at(weight), padded(range.count), 0);
    std::fill_n(jacobian.at(weight), range.count, share * sum);
  }
}

template class Evaluator<float>;
template class Evaluator<double>;

} // namespace strata
