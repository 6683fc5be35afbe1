#pragma once

#include <strata/findings/scores.hpp>
#include <strata/io/csv.hpp>

namespace agreement {

/// The transfer test for each of `others`, from a table of losses. A row counts for those whose
/// axes it matches, in the columns that it has. Throws Error, with the line.
strata::Gathered<strata::LayerScores>
read_losses(const std::filesystem::path& path, const strata::TableFormat& format,
            const strata::Gathered<strata::LayerScores>& others);

} // namespace agreement
