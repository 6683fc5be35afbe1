// Typed outcomes of solving and verifying. They become text only in tables and messages.
#pragma once

#include <optional>
#include <string>

namespace strata {

/// Why an iterative solver stopped.
enum class TerminationReason {
  converged,       ///< It reached its tolerance.
  iteration_limit, ///< It took its maximum number of iterations.
  work_limit,      ///< It used its budget of floating-point operations.
  size_limit,      ///< The next problem would exceed its memory bound.
  stalled,         ///< Further iterations do not reduce the error.
  breakdown,       ///< It could not compute a finite next iterate.
};

/// Whether the solver might have converged with more iterations, work or memory.
constexpr bool is_resource_limit(TerminationReason reason) {
  return reason == TerminationReason::iteration_limit || reason == TerminationReason::work_limit ||
         reason == TerminationReason::size_limit;
}

/// The text of the column `ended`: "reached the tolerance", "limit of work", ...
std::string to_string(TerminationReason reason);
/// A predicate for a message: "stopped at its limit of work", "stalled", ...
std::string format_termination(TerminationReason reason);

/// Whether a network solves its problem. Both `solved` and `unsolved` need evidence.
enum class Status { solved, unsolved, unverified };

/// The text of the column `status`, which is the enumerator's name.
std::string to_string(Status status);

/// The result of verifying a network on one problem.
struct VerificationResult {
  Status status = Status::unverified;
  std::optional<double> error_estimate; ///< Relative to the solution's spread.
  std::optional<double> accuracy;       ///< Of a classifier, on its test set.
};

} // namespace strata
