#pragma once

#include "pipeline/document.hpp"

namespace strata {

/// Replaces each axis `{ file = ".." }` by its table's columns, as values that move together.
void read_axis_files(Node& document, const std::filesystem::path& pipeline,
                     Diagnostics& diagnostics);

} // namespace strata
