#include "sdk/networks/training/matching.hpp"

#include <strata/networks/pool.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <deque>

namespace strata {
namespace {

std::string inputs_of(const Problem& problem) {
  std::vector<std::string> ranges;
  ranges.reserve(problem.coordinates.size());
  for (const auto& [name, low, high] : problem.coordinates) {
    ranges.push_back(fmt::format("{} in [{}, {}]", name, low, high));
  }
  return ranges.empty() ? fmt::format("{} inputs", problem.input.size())
                        : fmt::to_string(fmt::join(ranges, ", "));
}

std::string text_of(const Op* encoder) {
  return encoder != nullptr ? to_toml({encoder->description()}) : "";
}

} // namespace

std::optional<std::string> difference_in_inputs(const Model& model, const Problem& problem,
                                                const Op* encoder) {
  if (inputs_of(*model.problem) != inputs_of(problem)) {
    return fmt::format("{}, against {}", inputs_of(*model.problem), inputs_of(problem));
  }
  if (has_conflicting_preprocessing(*model.problem, problem)) {
    return "their features, or the standardisation of those, differ";
  }
  if (text_of(model.architecture->adapters.encoder.get()) != text_of(encoder)) {
    return "a coordinate is periodic, or scaled, in only one of them";
  }
  return std::nullopt;
}

struct Pool::Shelf {
  struct Work {
    std::mutex making;
    std::shared_ptr<const void> made;
  };
  std::mutex mutex;
  std::deque<std::pair<std::uint64_t, std::shared_ptr<Work>>> newest_first;
};

bool Pool::supersedes(const Value& input) const {
  return !input.content.caveat || !input.content.caveat->is_control;
}

std::size_t Pool::features() const {
  std::size_t count = 0;
  for (const Input<Model>& donor : donors) {
    for (const std::size_t layer : layers) {
      count += donor->architecture->size(donor->architecture->layer_node(layer));
    }
  }
  return count;
}

std::vector<Blueprint::Node> Pool::copy_into(Assembly& assembly,
                                             const std::vector<std::size_t>& further) const {
  std::vector<Blueprint::Node> nodes;
  std::vector<Blueprint::Node> further_nodes;
  for (const Input<Model>& donor : donors) {
    Assembly::Copies copies{{encoder() ? 1 : 0, Blueprint::input()}};
    for (const std::size_t layer : layers) {
      nodes.push_back(assembly.copy(donor, donor->architecture->layer_node(layer), copies));
    }
    for (const std::size_t layer : further) {
      further_nodes.push_back(assembly.copy(donor, donor->architecture->layer_node(layer), copies));
    }
  }
  nodes.append_range(further_nodes);
  return nodes;
}

void Pool::assemble() {
  Assembly assembly;
  const std::vector<Blueprint::Node> nodes = copy_into(assembly, {});
  Blueprint& net = assembly.blueprint;
  net.output(net.layer(net.apply(concatenate_op(), nodes)));
  blueprint = std::make_shared<Blueprint>(net);
  fixed_blocks = assembly.origins();
  require_suited = [first = donors.front()](const Problem& problem) {
    if (const auto difference =
            difference_in_inputs(*first, problem, problem.adapters.encoder.get())) {
      throw Error(ErrorCode::shape_mismatch,
                  fmt::format("The pool's models and the problem have different domains: {}.",
                              *difference));
    }
  };
  shelf_ = memo<std::unique_ptr<Shelf>>([] { return std::make_unique<Shelf>(); });
}

std::shared_ptr<const void>
Pool::shared(std::uint64_t key, const std::function<std::shared_ptr<const void>()>& make) const {
  constexpr std::size_t most_kept = 2;
  const auto owner = shelf_->get();
  auto& kept = (*owner)->newest_first;
  std::unique_lock lock((*owner)->mutex);
  auto found = std::ranges::find(kept, key, [](const auto& each) { return each.first; });
  if (found == kept.end()) {
    kept.resize(std::min(kept.size(), most_kept - 1));
    found = kept.emplace(kept.begin(), key, std::make_shared<Shelf::Work>());
  }
  const std::shared_ptr<Shelf::Work> work = found->second;
  lock.unlock();
  const std::lock_guard others_wait(work->making);
  if (!work->made) {
    work->made = make();
  }
  return work->made;
}

} // namespace strata
