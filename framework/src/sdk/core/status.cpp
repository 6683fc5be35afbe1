#include <strata/core/status.hpp>

#include <array>
#include <utility>

namespace strata {

std::string to_string(TerminationReason reason) {
  constexpr std::array names{"reached the tolerance", "limit of steps", "limit of work",
                             "limit of size",         "stalled",        "broke down"};
  return names.at(std::to_underlying(reason));
}

std::string format_termination(TerminationReason reason) {
  return (is_resource_limit(reason) ? "stopped at its " : "") + to_string(reason);
}

std::string to_string(Status status) {
  return std::array{"solved", "unsolved", "unverified"}.at(std::to_underlying(status));
}

} // namespace strata
