#include "cli/signals.hpp"
#include "cli/command.hpp"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <tuple>

namespace strata::cli {
namespace {

std::atomic<unsigned> grace = 1;
StopToken stop;

void interrupt(int signal) {
  constexpr std::string_view message =
      "\nStopped. Finished tasks are in the cache: give the same command to go on.\n";
  if (stop.is_requested() || signal == SIGALRM) {
    _exit(interrupted);
  }
  stop.request();
  const int kept = errno;
  std::ignore = write(STDERR_FILENO, message.data(), message.size());
  errno = kept;
  alarm(grace);
}

} // namespace

const StopToken& stop_at_signals(unsigned grace_seconds) {
  grace = grace_seconds;
  for (const int signal : {SIGINT, SIGTERM, SIGALRM}) {
    std::signal(signal, interrupt);
  }
  return stop;
}

} // namespace strata::cli
