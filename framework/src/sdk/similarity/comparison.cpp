#include "sdk/core/heap.hpp"
#include "sdk/similarity/matrix_figure.hpp"
#include "sdk/similarity/pair_writer.hpp"
#include "sdk/similarity/sources.hpp"

#include <strata/core/parallel.hpp>
#include <strata/core/words.hpp>
#include <strata/similarity/comparison.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

namespace strata {
namespace {

/// Fewer give no steady spread, and no p under 0.05.
constexpr std::size_t fewest_draws = 20;
constexpr double most_draws = 1e6;

std::vector<Cell> layer_names(const Gathered<Activations>& side) {
  std::vector<Cell> names;
  for (const auto& item : side.items) {
    for (const Layer& layer : item.value->layers) {
      if (!std::ranges::contains(names, layer.name)) {
        names.push_back(layer.name);
      }
    }
  }
  return names;
}

std::vector<Labels> checked_labels(const Gathered<Activations>& side, const Activations& first,
                                   const char* key) {
  std::vector<Labels> labels;
  for (const auto& item : side.items) {
    at_key(key, [&] { require_same_points(first, *item.value); });
    labels.push_back(item.labels);
  }
  return labels;
}

/// A side's layers of one name, or all of them.
std::vector<Member> members(const Gathered<Activations>& side, const std::optional<Cell>& name) {
  std::vector<Member> found;
  for (const auto& item : side.items) {
    for (const Layer& layer : item.value->layers) {
      if (!name || layer.name == *name) {
        found.push_back({&item.labels, layer, static_cast<std::size_t>(&item - side.items.data())});
      }
    }
  }
  return found;
}

/// Of layers that came from a file under names.
std::map<Cell, std::int64_t> depths_of(const Gathered<Activations>& side) {
  std::map<Cell, std::int64_t> depths;
  for (const auto& item : side.items) {
    for (const auto& [index, layer] : std::views::enumerate(item.value->layers)) {
      if (!item.value->model && !to_number(layer.name)) {
        depths.emplace(layer.name, index + 1);
      }
    }
  }
  return depths;
}

/// Throws Error if every pair has a constant layer.
void require_any_value(const std::vector<SimilarityMatrix>& matrices) {
  const auto has_value = [](const SimilarityMatrix& matrix) {
    return std::ranges::any_of(matrix.entries,
                               [](const Similarity& entry) { return !std::isnan(entry.value); });
  };
  if (std::ranges::none_of(matrices, has_value)) {
    throw Error("No pair of layers can be compared: in each, at least one layer is constant over "
                "the inputs. Check the inputs, or choose other `layers`.");
  }
}

/// A row of the table, and beside it first the matrix's entry and then the row as it is cached.
double bytes_per_pair(const Pairs& findings, const DrawCounts& draws) {
  constexpr std::size_t cached_cell = 12;
  constexpr std::size_t allocation = 16;
  const std::size_t columns = findings.table("pairs").columns.size();
  return static_cast<double>(sizeof(std::vector<Cell>) + 2 * allocation + columns * sizeof(Cell) +
                             std::max(sizeof(Similarity), columns * cached_cell) +
                             2 * findings.method.size() + 3 * draws.total() * sizeof(double));
}

/// "k=3, kind=mean": those of a measure's parameters that not every measure has.
std::string own_parameters(const Comparison& measure) {
  // Declaring changes nothing in a stage, and it gives the members' values as the defaults.
  auto& stage = const_cast<Comparison&>(measure); // NOLINT(*-const-cast)
  Schema common;
  Schema all;
  stage.Comparison::declare(common);
  stage.declare(all);
  std::vector<std::string> parts;
  for (const Parameter& parameter : all.parameters) {
    if (!parameter.default_value.empty() && parameter.type != Parameter::Type::file &&
        !std::ranges::contains(common.parameters, parameter.name, &Parameter::name)) {
      parts.push_back(parameter.name + "=" + text_of(parameter.default_value));
    }
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

bool have_same_padding(const Layer& a, const Layer& b) {
  return !a.mask || !b.mask || a.mask->is_shuffled || b.mask->is_shuffled ||
         a.mask->starts == b.mask->starts;
}

/// The start of a sentence that goes on with a key to set.
const char* cure_for_masks(const Layer& a, const Layer& b) {
  if (a.mask && b.mask) {
    return "Their masks differ. Give both sides the same `mask`, or set";
  }
  if (a.mask || b.mask) {
    return "Only one has a mask. Give both sides the same `mask`, or set";
  }
  return "Set";
}

/// The layers' names that each get a matrix. An absent name stands for all layers.
std::vector<std::optional<Cell>> groups_of(const std::vector<Cell>& names, bool is_by_name) {
  if (!is_by_name) {
    return {std::nullopt};
  }
  return {names.begin(), names.end()};
}

} // namespace

void Comparison::declare(Schema& schema) {
  schema.input("of", of_, "Side a: the activations to compare, gathered by `over`.");
  schema.input("against", against_, "Side b. Without it, `of` is compared with itself.").optional();
  schema.add("layers", layers_, "Compare layers of the same name, or all with all.")
      .one_of({"same", "all"});
  schema
      .add("positions", positions_,
           "What tokens, or a convolution's positions, count as: points, neurons, or one point for "
           "each input, which is their mean (\"pooled\" or \"mean\"), the first or the last. By "
           "default they are points within the same layer, and pooled between all layers.")
      .one_of(position_choices());
  schema
      .add("resamples", resamples_,
           "Gives 95% intervals, `value_low` and `value_high`, from this many random halves of "
           "the inputs. 200 is enough.")
      .at_most(most_draws);
  schema
      .add("permutations", permutations_,
           "Gives `p`, corrected for all pairs in the table, from this many permutations of side "
           "b's inputs. The least `p` is 1 / (permutations + 1).")
      .at_most(most_draws);
  schema.add(
      "chance", chance_,
      "Gives `chance`: the value with side b's inputs shuffled once. Tokens keep their positions, "
      "sequences their lengths, and repeats of an input stay together.");
  schema.add("untrained", untrained_,
             "Also compare each layer with its own untrained form. By default this is done for "
             "`data.arrays` that have one.");
}

bool Comparison::compares_untrained() const {
  const auto has_controls = [](const auto& item) { return !item.value->untrained.empty(); };
  const auto has_given_controls = [&](const auto& item) {
    return !item.value->model && has_controls(item);
  };
  if (!untrained_.value_or(std::ranges::any_of(of_.items, has_given_controls))) {
    return false;
  }
  if (const auto lacking = std::ranges::find_if_not(of_.items, has_controls);
      lacking != of_.items.end()) {
    throw ParameterError(
        "untrained",
        Error(ErrorCode::missing_value,
              fmt::format("The untrained form of the network{}{} is not known. Give it "
                          "to `data.arrays`, or set `untrained = false` here.",
                          lacking->labels.empty() ? "" : " at ", to_text(lacking->labels))));
  }
  return true;
}

void Comparison::compare_untrained(Pairs& findings, Task& task) const {
  const std::vector<Member> all = members(of_, std::nullopt);
  std::vector<Similarity> found(all.size());
  parallel_for(all.size(), [&](std::size_t i) {
    task.progress(1);
    const Layer& untrained = *of_.items[all[i].network].value->find_untrained(all[i].layer.name);
    try {
      found[i] = compare_prepared(prepare_layer(arranged(all[i].layer)),
                                  prepare_layer(arranged(untrained)));
    } catch (const Error& error) {
      throw Error(error, fmt::format("In the untrained {}: {}", place_of(all[i]), error.what()));
    }
  });
  for (std::size_t i = 0; i < all.size(); ++i) {
    findings.add_untrained({.a = all[i].network,
                            .layer_a = all[i].layer.name,
                            .value = found[i].value,
                            .sum = found[i].sum});
  }
}

std::string Comparison::positions() const {
  if (traits().takes_images) {
    return "neurons";
  }
  return positions_.value_or(layers_ == "same" ? "points" : "pooled");
}

Layer Comparison::arranged(const Layer& layer) const {
  const Layer view = strata::arranged(layer, positions());
  const std::size_t most = traits().most_points.value_or(view.points);
  return view.points > most ? sampled(view, most) : view;
}

// Its values, or else something of each pair of a sample of its points. Of a very large layer the
// SDK's measures keep nothing.
double Comparison::prepared_bytes(const Layer& layer) const {
  constexpr double most_held_values = 1 << 24;
  const auto points = static_cast<double>(layer.points);
  const double per_point = traits().most_points ? points : static_cast<double>(layer.neurons());
  return sizeof(double) * std::min(points * per_point, most_held_values);
}

const Workload& Comparison::workload() const {
  std::call_once(workload_known_, [this] {
    double layers = 0;
    for (const auto* side : {&of_, &against_}) {
      for (const Member& member : members(*side, std::nullopt)) {
        const std::size_t width = strata::arranged(member.layer, positions()).neurons();
        workload_.widest = std::max(workload_.widest, width);
        workload_.mean_square_width += static_cast<double>(width * width);
        layers += 1;
      }
    }
    if (layers == 0) {
      return;
    }
    double pairs = 0;
    for (const auto& name : groups_of(layer_names(of_), layers_ == "same")) {
      const auto rows = static_cast<double>(members(of_, name).size());
      const auto columns = static_cast<double>(members(against_, name).size());
      pairs += rows * (against_.items.empty() ? (rows - 1) / 2 : columns);
    }
    workload_.mean_square_width /= layers;
    workload_.pairs_per_layer = pairs / layers;
    workload_.resamples = resamples_;
    workload_.permutations = permutations_;
  });
  return workload_;
}

std::string Comparison::described_method() const {
  const MeasureTraits measure = traits();
  std::vector<std::string> kinds;
  bool is_sampled = false;
  for (const auto* side : {&of_, &against_}) {
    for (const Member& member : members(*side, std::nullopt)) {
      const std::string kind = name_points(member.layer, positions());
      if (member.layer.positions() > 1 && !std::ranges::contains(kinds, kind)) {
        kinds.push_back(kind);
      }
      const std::size_t points = strata::arranged(member.layer, positions()).points;
      is_sampled = is_sampled || points > measure.most_points.value_or(points);
    }
  }
  const std::string variant = measure.variant ? *measure.variant : own_parameters(*this);
  return fmt::format("{} ({}{}over {}{})", measure.method, variant, variant.empty() ? "" : ", ",
                     is_sampled ? fmt::format("{} sampled ", *measure.most_points) : "",
                     kinds.empty() ? "inputs" : listed(kinds));
}

void Comparison::check_points(const Pairs& findings) const {
  for (const auto& [key, count] :
       {std::pair("resamples", resamples_), std::pair("permutations", permutations_)}) {
    if (count > 0 && count < fewest_draws) {
      throw ParameterError(key,
                           Error(ErrorCode::out_of_range,
                                 fmt::format("{} {} are too few to tell anything at 95%. Give at "
                                             "least {}; 200 is usual.",
                                             count, key, fewest_draws)));
    }
    if (count > 0 && findings.inputs < fewest_inputs_to_draw) {
      throw ParameterError(
          key, fmt::format("{} are too few for {}, which take at least {}. An input is a whole "
                           "sequence or image, since its tokens or positions are not independent.",
                           counted(findings.inputs, "input"), key, fewest_inputs_to_draw));
    }
  }
  if (positions() != "points") {
    return;
  }
  for (const auto& name : groups_of(findings.layers_a, layers_ == "same")) {
    std::vector<Member> all = members(of_, name);
    all.append_range(members(against_, name));
    const Layer& first = all.front().layer;
    const std::size_t points = strata::arranged(first, "points").points;
    for (const Member& other : all) {
      if (strata::arranged(other.layer, "points").points != points ||
          !have_same_padding(first, other.layer)) {
        throw ParameterError(
            positions_ ? "positions" : "of",
            Error(ErrorCode::shape_mismatch,
                  fmt::format("The positions of {} and {} do not correspond. {} `positions` to "
                              "\"pooled\" or \"neurons\".",
                              place_of(all.front()), place_of(other),
                              cure_for_masks(first, other.layer))));
      }
    }
  }
}

void Comparison::estimate(Pairs& findings) const {
  const auto& b = findings.against_itself ? of_ : against_;
  const DrawCounts draws{resamples_, permutations_, chance_};
  for (const Member& member : members(of_, std::nullopt)) {
    const Layer view = arranged(member.layer);
    std::size_t& width = findings.widths[view.name];
    width = std::max(width, view.neurons());
    const auto neurons = static_cast<double>(view.neurons());
    const double size = neurons * static_cast<double>(view.points * (1 + draws.total()));
    findings.estimate.seconds +=
        size * (neurons + 20) * static_cast<double>(b.items.size() + 20) / 1e11;
  }
  // It can do with a few prepared layers at a time, and asks for more room when it runs.
  double largest = 0;
  for (const auto* side : {&of_, &against_}) {
    for (const Member& member : members(*side, std::nullopt)) {
      largest = std::max(largest, bytes_in_use(*this, arranged(member.layer), draws));
    }
  }
  std::size_t pairs = 0;
  for (const auto& name : groups_of(findings.layers_a, layers_ == "same")) {
    pairs += members(of_, name).size() * members(b, name).size();
  }
  findings.estimate.bytes = std::max(largest * (fewest_prepared_layers + working_layers),
                                     static_cast<double>(pairs) * bytes_per_pair(findings, draws));
}

void Comparison::outline(Pairs& findings) const {
  const MeasureTraits measure = traits();
  findings.method = described_method();
  const std::string source = cite(measure.method, findings);
  findings.methods = {fmt::format("Layers were compared by {}{}.", findings.method, source)};
  if (resamples_ > 0) {
    findings.methods.emplace_back(
        "Its 95% intervals are from {resamples} resamples of the inputs.");
  }
  if (permutations_ > 0) {
    findings.methods.emplace_back("Its p-values are from {permutations} permutations of the "
                                  "inputs, corrected for all pairs.");
  }
  findings.is_distance = measure.is_distance;
  findings.range = measure.range;
  findings.inputs = of_.items.front().value->layers.front().points;
  findings.resamples = resamples_;
  findings.permutations = permutations_;
  findings.has_chance = chance_;
  findings.against_itself = against_.items.empty();
  const auto& b = findings.against_itself ? of_ : against_;
  findings.side_a = checked_labels(of_, *of_.items.front().value, "of");
  findings.side_b = checked_labels(b, *of_.items.front().value, "against");
  findings.layers_a = layer_names(of_);
  if (layers_ == "same") {
    std::erase_if(findings.layers_a, [&](const Cell& name) { return members(b, name).empty(); });
    if (findings.layers_a.empty()) {
      throw ParameterError("against",
                           Error(ErrorCode::shape_mismatch,
                                 "The two sides have no layer of the same name. Compare every "
                                 "layer with every other by `layers = \"all\"`."));
    }
  }

  findings.crosses_layers = layers_ == "all";
  findings.layers_b = findings.crosses_layers ? layer_names(b) : findings.layers_a;
  findings.depths_a = depths_of(of_);
  findings.depths_b = depths_of(b);
  findings.add_table(measure.has_sum);
  if (compares_untrained()) {
    findings.add_untrained_table();
  }
  std::set<std::uint64_t> starts;
  for (const auto& item : of_.items) {
    findings.subjects.push_back(item.value);
    if (item.value->start) {
      starts.insert(*item.value->start);
    }
  }
  findings.are_independent = starts.size() == of_.items.size();
  const auto is_checked = [](const auto& item) { return item.value->is_checked; };
  findings.is_checked =
      std::ranges::all_of(of_.items, is_checked) && std::ranges::all_of(b.items, is_checked);

  check_points(findings);
  estimate(findings);
}

void Comparison::run(Pairs& findings, Task& task) const {
  const auto& b = findings.against_itself ? of_ : against_;
  const auto groups = groups_of(findings.layers_a, layers_ == "same");
  MatrixJob job{.measure = *this,
                .against_itself = findings.against_itself,
                .draws = {resamples_, permutations_, chance_}};
  if (job.draws.total() > 0) {
    job.design = infer_sampling_design(of_, against_);
    findings.set_distinct_input_count(job.design.units.count);
  }
  std::vector<SimilarityMatrix> matrices;
  for (const auto& name : groups) {
    const auto before = static_cast<double>(matrices.size());
    matrices.push_back({members(of_, name), members(b, name), name});
    for (auto* side : {&matrices.back().a, &matrices.back().b}) {
      for (Member& member : *side) {
        if (member.layer.positions() > 1 && positions() != "points" && !traits().takes_images) {
          job.cure_for_few_points =
              fmt::format(" With `positions = \"points\"`, each of the {} is a point.",
                          name_points(member.layer, "points"));
        }
        member.layer = arranged(member.layer);
      }
    }
    job.progress = [&](double share) {
      task.progress((before + share) / static_cast<double>(groups.size()));
    };
    fill_matrix(matrices.back(), job, task);
  }
  return_freed_memory(findings.estimate.bytes);
  require_any_value(matrices);
  write_pairs(matrices, job.draws, findings);
  if (findings.has_untrained()) {
    compare_untrained(findings, task);
  }
  findings.content.figures.push_back(matrix_figure(findings, matrices));
}

} // namespace strata
