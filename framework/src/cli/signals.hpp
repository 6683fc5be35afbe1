#pragma once

#include "runner/stop_token.hpp"

namespace strata::cli {

/// From now on, Ctrl-C or SIGTERM sets the token that this returns, and says how to go on. If it
/// has not within `grace_seconds`, or at a second signal, the process just ends: the cache and the
/// results are whole at every moment.
const StopToken& stop_at_signals(unsigned grace_seconds);

} // namespace strata::cli
