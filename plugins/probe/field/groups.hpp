// Inputs that belong together, and so must not fall on both sides of a split.
#pragma once

#include <strata/core/repeats.hpp>
#include <strata/io/csv.hpp>

namespace probe {

using Groups = strata::InputGroups;

/// Each input by itself.
Groups separate(std::size_t inputs);
/// From an array or a table of one column. Throws Error unless it has an entry for each input.
Groups read_groups(const std::filesystem::path& path, const strata::TableFormat& format,
                   std::size_t inputs);
/// The smallest groups that divide none of `a` and none of `b`.
Groups joined(const Groups& a, const Groups& b);

} // namespace probe
