#pragma once

#include "plugin/digest.hpp"

#include <typeinfo>

namespace strata {

/// Where the SDK's core library was loaded from.
std::filesystem::path core_library();

/// Hashes a loaded plugin, and each library that it links directly or through others: the SDK's
/// and its author's. The system's libraries under the SDK, such as the C library and
/// OpenBLAS, are left out, since they may differ between machines that share a cache.
/// So are the libraries with the `excluded_sonames`, and those that are linked only through them.
Digest compute_code_digest(const std::filesystem::path& plugin,
                           std::initializer_list<const char*> excluded_sonames = {});

/// Hashes the loaded library that defines `type`, and all that it links.
Digest compute_code_digest(const std::type_info& type);

} // namespace strata
