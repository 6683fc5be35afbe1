#include "sdk/similarity/matrix.hpp"
#include "sdk/similarity/large_buffer.hpp"

#include <strata/core/parallel.hpp>
#include <strata/similarity/algebra.hpp>

#include <fmt/format.h>

#include <atomic>
#include <cmath>

namespace strata {
namespace {

constexpr std::size_t most_held_values = 1 << 24;
/// Side b passes by in blocks of at most this size, since more would be no quicker.
constexpr double most_passing_bytes = 1 << 29;
/// Draws of less than this run side by side. Larger ones run in turn, and share the cores within.
constexpr double most_parallel_draw_bytes = 1 << 25;

/// Whether every point equals the first, up to rounding. It stops at the first that differs.
bool is_constant(const Layer& layer) {
  constexpr std::size_t max_chunk_values = 1 << 20;
  const double tolerance =
      4 * std::min<double>(layer.epsilon, std::numeric_limits<float>::epsilon());
  const std::size_t max_chunk_size = std::max(max_chunk_values / layer.neurons(), point_multiple);
  std::vector<double> values;
  std::vector<double> reference;
  std::size_t chunk_size = point_multiple;
  for (std::size_t first = 0; first < layer.points;) {
    const std::size_t count = std::min(chunk_size, layer.points - first);
    values.resize(count * layer.neurons());
    layer.read(first, count, values.data());
    for (std::size_t neuron = 0; neuron < layer.neurons(); ++neuron) {
      const auto column = std::span(values).subspan(neuron * count, count);
      const double expected = first == 0 ? reference.emplace_back(column[0]) : reference[neuron];
      const auto is_equal = [&](double value) {
        return std::abs(value - expected) <= tolerance * std::abs(expected);
      };
      if (!std::ranges::all_of(column, is_equal)) {
        return false;
      }
    }
    first += count;
    chunk_size = std::min(4 * chunk_size, max_chunk_size) / point_multiple * point_multiple;
  }
  return layer.points > 1;
}

/// The members in a range of a side that are not constant, prepared.
struct Block {
  std::vector<const Member*> members;
  std::vector<std::size_t> indices; ///< Of each member, in its side.
  std::vector<std::any> prepared;
  /// Their values, if the measure has to prepare each draw anew.
  std::vector<std::shared_ptr<Memo<arma::mat>>> values;
};

/// Takes the pair of a row and a column of the matrix.
using Store = std::function<void(std::size_t, std::size_t, const Similarity&)>;

class MatrixFiller {
public:
  MatrixFiller(SimilarityMatrix& matrix, const MatrixJob& job)
      : matrix_(matrix), job_(job), measure_(job.measure),
        mirrors_(job.against_itself &&
                 (measure_.traits().symmetric || measure_.traits().gives_reversed)) {
    for (const auto* side : {&matrix_.a, &matrix_.b}) {
      for (const Member& member : *side) {
        layer_bytes_ = std::max(layer_bytes_, bytes_in_use(measure_, member.layer, job.draws));
      }
    }
    if (job.draws.total() > 0) {
      draws_.emplace(matrix.a.front().layer, job.design);
    }
    if (job.draws.resamples + job.draws.permutations > 0 &&
        job.design.units.count < fewest_inputs_to_draw) {
      throw Error(fmt::format(
          "Only {} of the {} inputs are distinct, and the others repeat them. `resamples` and "
          "`permutations` need at least {} distinct inputs.",
          job.design.units.count, job.design.units.of_input.size(), fewest_inputs_to_draw));
    }
    if (job.draws.permutations > 0 && draws_->count_exchangeable_units() < fewest_inputs_to_draw) {
      throw Error(fmt::format(
          "A permutation swaps inputs with the same length and the same number of repeats, and "
          "only {} have such a partner. It needs {}. Give more inputs, or truncate them to a few "
          "common lengths.",
          draws_->count_exchangeable_units(), fewest_inputs_to_draw));
    }
  }

  void fill(Task& task) {
    const std::size_t rows = matrix_.a.size();
    const std::size_t columns = matrix_.b.size();
    matrix_.entries.assign(rows * columns, Similarity(NAN));
    matrix_.drawn.resize(rows * columns * job_.draws.total());
    const auto [block_rows, block_columns] = block_sizes(task);
    for (std::size_t row = 0; row < rows; row += block_rows) {
      const Block a = prepare(matrix_.a, row, std::min(row + block_rows, rows));
      if (!job_.against_itself) {
        compare_with_columns(a, 0, columns, block_columns);
        continue;
      }
      if (!mirrors_) {
        compare_with_columns(a, 0, row, block_columns);
      }
      compare_on_all_draws(a, a);
      compare_with_columns(a, std::min(row + block_rows, rows), columns, block_columns);
    }
  }

private:
  // Side b is prepared anew for each block of a, so a gets most of the room.
  std::pair<std::size_t, std::size_t> block_sizes(Task& task) const {
    const std::size_t rows = matrix_.a.size();
    const auto passing = std::clamp<std::size_t>(
        static_cast<std::size_t>(most_passing_bytes / layer_bytes_), 1, matrix_.b.size());
    const std::size_t wanted = job_.against_itself ? rows : rows + passing;
    const double granted =
        task.reserve_memory(layer_bytes_ * static_cast<double>(wanted + working_layers));
    const std::size_t room = std::max(static_cast<std::size_t>(std::lround(granted / layer_bytes_)),
                                      fewest_prepared_layers + working_layers) -
                             working_layers;
    if (room >= wanted) {
      return {rows, passing};
    }
    const std::size_t columns = std::clamp<std::size_t>(room / 4, 1, passing);
    return {room - columns, columns};
  }

  void tell_progress() const {
    const std::size_t rows = matrix_.a.size();
    const std::size_t pairs = mirrors_ ? rows * (rows + 1) / 2 : matrix_.entries.size();
    // Preparing all the layers counts as much as comparing them once.
    const std::size_t layers = job_.against_itself ? rows : rows + matrix_.b.size();
    const double prepared =
        std::min(1.0, static_cast<double>(prepared_) / static_cast<double>(layers));
    job_.progress((prepared + static_cast<double>(done_) / static_cast<double>(pairs)) /
                  static_cast<double>(2 + job_.draws.total()));
  }

  /// Runs `action`, and says where any fault of it lies.
  template <class Where, class Action> auto in(const Where& where, const Action& action) const {
    tell_progress();
    try {
      return action();
    } catch (const TooFewPoints& error) {
      throw Error(error,
                  fmt::format("In {}: {}{}", where(), error.what(), job_.cure_for_few_points));
    } catch (const Error& error) {
      throw Error(error, fmt::format("In {}: {}", where(), error.what()));
    }
  }

  Block prepare(const std::vector<Member>& side, std::size_t first, std::size_t end) {
    std::vector<std::optional<std::any>> prepared(end - first);
    parallel_for(end - first, [&](std::size_t i) {
      const Member& member = side[first + i];
      in([&] { return place_of(member); },
         [&] {
           if (!is_constant(member.layer)) {
             prepared[i] = std::make_optional(measure_.prepare_layer(member.layer));
           }
         });
      ++prepared_;
    });
    Block block;
    for (std::size_t index = first; index < end; ++index) {
      if (auto& layer = prepared[index - first]) {
        const Member& member = side[index];
        block.members.push_back(&member);
        block.indices.push_back(index);
        block.prepared.push_back(std::move(*layer));
        block.values.push_back(
            std::make_shared<Memo<arma::mat>>([&member] { return to_matrix(member.layer); }));
      }
    }
    return block;
  }

  Layer select(const Block& block, std::size_t i, const Selection& points) const {
    const Layer& layer = block.members[i]->layer;
    Layer view = picked(layer, *points);
    if (job_.draws.total() > 1 && layer.points * layer.neurons() <= most_held_values) {
      view.read = [values = block.values[i]->get(), points](std::size_t first, std::size_t count,
                                                            double* to) {
        for (std::size_t neuron = 0; neuron < values->n_cols; ++neuron) {
          to = std::ranges::transform(
                   std::span(*points).subspan(first, count), to,
                   [from = values->colptr(neuron)](std::size_t point) { return from[point]; })
                   .out;
        }
      };
    }
    return view;
  }

  using Shortcut = std::any (Comparison::*)(const std::any&, const Selection&) const;

  Block redraw(const Block& block, const Selection& points, Shortcut shortcut) const {
    Block drawn{block.members, block.indices, std::vector<std::any>(block.members.size())};
    parallel_for(block.members.size(), [&](std::size_t i) {
      drawn.prepared[i] = in([&] { return place_of(*block.members[i]); },
                             [&] {
                               std::any made = (measure_.*shortcut)(block.prepared[i], points);
                               if (!made.has_value()) {
                                 made = measure_.prepare_layer(select(block, i, points));
                               }
                               return made;
                             });
    });
    return drawn;
  }

  void compare_with_columns(const Block& a, std::size_t first, std::size_t end, std::size_t step) {
    for (std::size_t column = first; column < end; column += step) {
      compare_on_all_draws(a, prepare(matrix_.b, column, std::min(column + step, end)));
    }
  }

  void compare_on_all_draws(const Block& a, const Block& b) {
    if (a.members.empty() || b.members.empty()) {
      return;
    }
    compare(a, b, [&](std::size_t row, std::size_t column, const Similarity& found) {
      matrix_.entries[row * matrix_.b.size() + column] = found;
    });
    const auto layers = static_cast<double>(a.members.size() + b.members.size());
    if (layers * layer_bytes_ <= most_parallel_draw_bytes) {
      parallel_for(job_.draws.total(), [&](std::size_t draw) { compare_on_draw(a, b, draw); });
      return;
    }
    for (std::size_t draw = 0; draw < job_.draws.total(); ++draw) {
      compare_on_draw(a, b, draw);
    }
  }

  void compare_on_draw(const Block& a, const Block& b, std::size_t draw) {
    const Store store = [&](std::size_t row, std::size_t column, const Similarity& found) {
      matrix_.drawn[(row * matrix_.b.size() + column) * job_.draws.total() + draw] = found.value;
    };
    if (draw >= job_.draws.resamples) {
      const std::size_t index = draw - job_.draws.resamples;
      const Selection order =
          index < job_.draws.permutations ? draws_->permutation(index) : draws_->shuffle();
      return compare(a, redraw(b, order, &Comparison::permute_prepared), store);
    }
    const Selection points = draws_->half(draw);
    try {
      if (points->size() < 2) {
        throw Error("The measure's `sample` leaves it fewer than two points.");
      }
      const Block half = redraw(a, points, &Comparison::subset_prepared);
      if (&a == &b) {
        compare(half, half, store);
      } else {
        compare(half, redraw(b, points, &Comparison::subset_prepared), store);
      }
    } catch (const Error& error) {
      throw Error(fmt::format("There are too few inputs to resample: a resample has {} of the {}, "
                              "and the measure fails on it. {}",
                              job_.design.units.count / 2, job_.design.units.count, error.what()));
    }
  }

  void compare(const Block& a, const Block& b, const Store& store) {
    const std::size_t width = b.prepared.size();
    const std::vector<Similarity> all = measure_.compare_all_prepared(a.prepared, b.prepared);
    parallel_for(a.prepared.size() * width, [&](std::size_t pair) {
      const std::size_t i = pair / width;
      const std::size_t j = pair % width;
      const std::size_t row = a.indices[i];
      const std::size_t column = b.indices[j];
      if (mirrors_ && column < row) {
        return;
      }
      const auto where = [&] {
        return place_of(*a.members[i]) + " and " + place_of(*b.members[j]);
      };
      const Similarity found = in(where, [&] {
        return all.empty() ? measure_.compare_prepared(a.prepared[i], b.prepared[j]) : all.at(pair);
      });
      if (const double total = found.value + found.sum.value_or(0) + found.reversed.value_or(0);
          !std::isfinite(total)) {
        throw Error(ErrorCode::not_finite,
                    fmt::format("The measure gave {} for {}.", total, where()));
      }
      store(row, column, found);
      if (mirrors_ && row != column) {
        store(column, row, {found.reversed.value_or(found.value), found.sum});
      }
      ++done_;
    });
  }

  SimilarityMatrix& matrix_;
  const MatrixJob& job_;
  const Comparison& measure_;
  bool mirrors_; ///< Each pair is compared once, and gives the entry across the diagonal too.
  double layer_bytes_ = 1;
  std::optional<Draws> draws_;
  std::atomic<std::size_t> done_ = 0, prepared_ = 0;
};

} // namespace

std::string place_of(const Member& member) {
  const std::string labels = to_text(*member.labels);
  return fmt::format("layer {}{}{}", to_text(member.layer.name), labels.empty() ? "" : " at ",
                     labels);
}

double bytes_in_use(const Comparison& measure, const Layer& layer, const DrawCounts& draws) {
  const double prepared = measure.prepared_bytes(layer);
  if (draws.total() <= 1) {
    return prepared;
  }
  const std::size_t values = layer.points * layer.neurons();
  return 1.5 * prepared +
         static_cast<double>(values <= most_held_values ? values * sizeof(double) : 0);
}

void fill_matrix(SimilarityMatrix& matrix, const MatrixJob& job, Task& task) {
  const BufferRecycling recycling;
  MatrixFiller(matrix, job).fill(task);
}

} // namespace strata
