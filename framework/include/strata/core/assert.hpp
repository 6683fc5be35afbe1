#pragma once

#include <source_location>

namespace strata {

/// Throws std::logic_error with the text of `condition` and its `location`.
[[noreturn]] void throw_assertion_failure(const char* condition, std::source_location location);

} // namespace strata

/// Checks an invariant of strata's own code. It is on in every build, so keep it out of inner
/// loops. Invalid input is not an assertion failure: throw Error for that.
#define STRATA_ASSERT(...)                                                                         \
  ((__VA_ARGS__)                                                                                   \
       ? void()                                                                                    \
       : ::strata::throw_assertion_failure(#__VA_ARGS__, std::source_location::current()))
