#include "subject.hpp"

#include <strata/core/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace probe {

using namespace strata;

namespace {

std::shared_ptr<const Mask> shared_by(const std::shared_ptr<const Mask>& a,
                                      const std::shared_ptr<const Mask>& b) {
  if (!a || !b) {
    return a ? a : b;
  }
  auto both = std::make_shared<Mask>();
  for (std::size_t point = 0; point < a->points(); ++point) {
    std::ranges::set_intersection(a->of(point), b->of(point), std::back_inserter(both->kept));
    both->starts.push_back(both->kept.size());
  }
  return both;
}

} // namespace

Subject::Subject(const Activations& activations, const Field& field,
                 const std::optional<std::string>& positions)
    : values(field.layers.front()),
      positions_(positions.value_or(values.has_tokens ? "points" : "neurons")) {
  const Layer& most_placed = *std::ranges::max_element(activations.layers, {}, &Layer::positions);
  points = name_points(most_placed, positions_);
  if (values.has_tokens != (positions_ == "points")) {
    throw ParameterError(
        "positions", values.has_tokens
                         ? "The field has values for each token, so the tokens must be \"points\"."
                         : "Tokens can be points only if the field has values for each of them.");
  }
  if (!values.has_tokens) {
    return;
  }
  for (const Layer& layer : activations.layers) {
    if (layer.positions() != values.positions()) {
      throw ParameterError(
          "field",
          fmt::format("The field has {} tokens for each input, and layer {} has {}. {}",
                      values.positions(), to_text(layer.name), layer.positions(),
                      layer.has_tokens
                          ? "Pad both to one length."
                          : "Name the tokens in its `layout`, or leave it out with `layers`."));
    }
  }
  mask_ = shared_by(values.mask, most_placed.mask);
  values = view(values);
}

Layer Subject::view(const Layer& layer) const {
  return arranged(mask_ ? masked(layer, mask_) : layer, positions_);
}

Groups Subject::spread(const Groups& groups) const {
  if (!values.token) {
    return groups;
  }
  std::map<std::size_t, std::size_t> numbers; // A group may have no token left.
  Groups spread;
  for (std::size_t point = 0; point < values.points; ++point) {
    const std::size_t group = groups.of_input[values.token(point).input];
    spread.of_input.push_back(numbers.try_emplace(group, numbers.size()).first->second);
  }
  spread.count = numbers.size();
  return spread;
}

} // namespace probe
