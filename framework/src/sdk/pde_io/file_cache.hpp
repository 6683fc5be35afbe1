#pragma once

#include <strata/pde.hpp>

#include <functional>
#include <memory>

namespace strata {

/// Returns the result of `read`, or that of an earlier call with the same `file` and `options` if
/// it is still in use and the file is unchanged. So the problems of a sweep share one copy.
std::shared_ptr<const void> read_cached(const std::filesystem::path& file,
                                        const std::string& options,
                                        const std::function<std::shared_ptr<const void>()>& read);

/// Returns the `options` for `read_cached` that identify the names and the domain of `equations`,
/// `format` and `selection`.
std::string format_read_options(const Equations& equations, const TableFormat& format,
                                const RowSelection& selection);

} // namespace strata
