#pragma once

#include <malloc.h>

namespace strata {

/// Call it after freeing about `bytes`. The allocator keeps freed memory for the thread that had
/// it, where it counts against the process and is of no use to the others.
inline void return_freed_memory([[maybe_unused]] double bytes) {
#ifdef __GLIBC__
  constexpr double worth_returning = 32 << 20; // The pages must be fetched anew for the next use.
  if (bytes >= worth_returning) {
    malloc_trim(0);
  }
#endif
}

} // namespace strata
