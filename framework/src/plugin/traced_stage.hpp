#pragma once

#include <string>

namespace strata {

/// A stage whose dependencies, such as the files that it opens, are known only after it has run.
/// A trace lists them with their states, in a format that only the stage interprets.
class TracedStage {
public:
  virtual ~TracedStage() = default;

  /// The trace of the last call of `fill`.
  virtual std::string get_trace() const = 0;
  /// Whether every dependency in `trace` still has its recorded state.
  virtual bool is_trace_current(const std::string& trace) const = 0;
};

} // namespace strata
