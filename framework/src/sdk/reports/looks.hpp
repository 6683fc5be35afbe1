#pragma once

#include <strata/core/figure.hpp>

namespace strata {

/// The colours that a reader tells apart at a glance.
inline constexpr std::size_t colour_count = 10;
/// The axis whose values are repeats of one experiment.
inline constexpr std::string_view replicate_axis = "seed";

/// Whether it is data, and no guide or link.
bool is_result(const Series& series);
/// The distinct names of a panel's results, in order.
std::vector<std::string> names_of(const Panel& panel);
/// "x=0.3" for "x=0.3, seed=2".
std::string without_seed(const std::string& name);

} // namespace strata
