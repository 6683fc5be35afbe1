// The parts of a saved model's metadata that the writer and the reader share.
#pragma once

#include "sdk/core/json.hpp"

#include <strata/core/error.hpp>
#include <strata/pde/domain.hpp>

namespace strata::model_io {

/// What the reader parses into. Its objects are sorted by key, whatever the order in the file.
using ParsedJson = nlohmann::json;

/// In format 1, `problem` is the id of the problem and not its identity, and no model is piecewise.
/// Format 3 adds `input`, `domain`, the nodes' `frozen`, and `strata_caveat_kind`.
inline constexpr const char* current_format = "3";

/// What the stored cause of a caveat starts with if the caveat is a donor's.
inline constexpr std::string_view inherited_caveat_prefix = "built on a donor that is ";

/// Returns the `corrupt_file` Error for a description that has `defect`.
Error make_corrupt_model_error(const std::string& defect);

/// Returns the JSON object of `domain`, which has the keys `periodic` and `parts`. A null `domain`
/// stands for a plain box with `dimension_count` coordinates.
Json serialize_domain(const Domain* domain, std::size_t dimension_count);
/// Returns the domain of `description`, a result of `serialize_domain`, whose bounding box has the
/// ranges `coordinates`. The key `parts` may be absent.
Domain deserialize_domain(const ParsedJson& description,
                          const std::vector<Coordinate>& coordinates);

} // namespace strata::model_io
