#pragma once

#include <atomic>

namespace strata {

/// Asks the runs that were given it to stop. Unlike std::stop_source, it is safe in a signal
/// handler, as well as in any thread.
class StopToken {
public:
  void request() { is_requested_ = true; }
  bool is_requested() const { return is_requested_; }

private:
  std::atomic<bool> is_requested_ = false;
};

} // namespace strata
