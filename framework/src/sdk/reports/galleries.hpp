#pragma once

#include <strata/reports/document.hpp>

namespace strata {

/// Fills a section's `galleries`, and its `figures` from at most `limit` tasks, evenly chosen.
/// Without `of_every_task` the galleries too have only those. Names are neither safe nor unique
/// yet.
void collect_figures(const Gathered<Value>& source, std::size_t limit, bool of_every_task,
                     Section& section);

} // namespace strata
