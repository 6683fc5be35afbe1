#pragma once

#include "persistence.hpp"

#include <strata/core/columns.hpp>
#include <strata/core/field.hpp>

namespace probe {

/// A component or a loop counts if it lasts this share of the embedding's diameter.
inline constexpr double lasting = 0.25;

struct Topology {
  std::optional<double> neighbours_kept;
  std::vector<Bar> bars; ///< In shares of the diameter.

  std::int64_t count(int dimension) const;
};

/// `embedding` has a row for each point of the domain.
Topology topology(const arma::mat& embedding, const strata::FieldDomain& domain);

} // namespace probe
