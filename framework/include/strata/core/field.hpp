#pragma once

#include <strata/core/activations.hpp>

namespace strata {

/// Where a field's columns lie.
struct FieldDomain {
  std::string name = "z";
  std::vector<double> positions; ///< A number for each column, to draw and to colour it by.
  std::vector<std::array<std::size_t, 2>> neighbours;
  bool is_classes = false; ///< Each input then has a 1 at its class, and 0 at the others.
};

/// Neighbours in a row. On a circle the last is next to the first, too.
inline FieldDomain chain_domain(std::vector<double> positions, bool is_circle) {
  FieldDomain domain{"z", std::move(positions)};
  const std::size_t count = domain.positions.size();
  for (std::size_t i = is_circle && count > 2 ? 0 : 1; i < count; ++i) {
    domain.neighbours.push_back({(i + count - 1) % count, i});
  }
  return domain;
}

/// A function over a domain for each input: activations of one layer, whose neurons are the
/// domain's points. If the layer has a height and a width, the domain is that grid.
class Field : public Activations {
public:
  static constexpr const char* described = "a field, such as that of `data.field`";
  std::string description() const override { return described; }

  FieldDomain domain;
};

} // namespace strata
