#include <strata/core/activations.hpp>
#include <strata/core/error.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace strata {

namespace {

const Layer* named(const std::vector<Layer>& layers, const Cell& name) {
  const auto found = std::ranges::find(layers, name, &Layer::name);
  return found == layers.end() ? nullptr : &*found;
}

} // namespace

const Layer* Activations::find(const Cell& name) const {
  return named(layers, name);
}

const Layer* Activations::find_untrained(const Cell& name) const {
  return named(untrained, name);
}

void require_same_points(const Activations& a, const Activations& b) {
  const std::size_t first = a.layers.front().points;
  const std::size_t second = b.layers.front().points;
  if (first != second) {
    throw Error(fmt::format("Activations at {} and at {} points cannot be compared. Sample both at "
                            "the same points or, if a file is transposed, give its `layout`.",
                            first, second));
  }
  if (a.points && b.points && a.points != b.points &&
      a.points->batch.inputs != b.points->batch.inputs) {
    throw Error("Activations that were sampled at different points cannot be compared. Give both "
                "the same `points`.");
  }
}

} // namespace strata
