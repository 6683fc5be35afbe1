#include "runner/progress.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>

namespace strata {
namespace {

constexpr const char* clear_line = "\r\033[K";
constexpr double seconds_between_redraws = 0.1;
/// In a log, lines come ever more seldom: after a tenth of the time so far, but no sooner than
/// this.
constexpr double least_seconds_between_lines = 5;
/// A task that is expected to take longer may have been resumed from a snapshot.
constexpr double long_seconds = 3;

std::size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string stamped(double seconds, const std::string& text) {
  return fmt::format("[{:>12}] {}", duration_text(seconds), text);
}

} // namespace

std::string duration_text(double seconds) {
  const long whole = std::lround(seconds);
  if (whole < 120) {
    return seconds < 10 ? fmt::format("{:.1f} s", seconds) : fmt::format("{} s", whole);
  }
  return whole < 3600 ? fmt::format("{} min {} s", whole / 60, whole % 60)
                      : fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

// These must not throw, which fmt::print does when standard error is full or closed.
Display Display::standard_error() {
  Display display{
      .print = [](const std::string& line) { std::fputs((line + '\n').c_str(), stderr); }};
  display.print_error = display.print;
  if (isatty(STDERR_FILENO) != 0) {
    display.redraw = [](const std::string& line) {
      std::fputs((clear_line + line.substr(0, terminal_columns() - 1)).c_str(), stderr);
    };
  }
  return display;
}

Progress::Progress(bool is_quiet, Display display)
    : is_quiet_(is_quiet), display_(std::move(display)) {}

Progress::~Progress() {
  clear();
}

void Progress::began(const Run& run, std::size_t workers) {
  run_ = &run;
  workers_ = workers;
  start_ = std::chrono::steady_clock::now();
  tally_ = {};
  tally_.left_in_stage.resize(run.plan.instances.size());
  tally_.computed_in_stage.resize(run.plan.instances.size());
  tally_.is_finished.resize(run.plan.tasks.size());
  for (const std::size_t task : run.selected) {
    ++tally_.left_in_stage[run.plan.tasks[task].stage_index];
    tally_.total_work += run.expected_seconds[task];
  }
}

void Progress::ended() {
  clear();
}

double Progress::elapsed() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

void Progress::clear() const {
  if (display_.redraw) {
    display_.redraw("");
  }
}

void Progress::note(const std::string& text) {
  clear();
  display_.print(printable(stamped(elapsed(), text), "\n"));
}

bool Progress::is_due() {
  const double now = elapsed();
  const double interval =
      display_.redraw ? seconds_between_redraws : std::max(least_seconds_between_lines, now / 10);
  tally_.last_tick = now;
  if (now < tally_.last_shown + interval) {
    return false;
  }
  tally_.last_shown = now;
  return true;
}

void Progress::show(const std::string& text) {
  if (!display_.redraw) {
    note(text);
    return;
  }
  display_.redraw(stamped(elapsed(), text));
}

void Progress::finished(std::size_t task) {
  if (tally_.is_finished[task]) {
    return;
  }
  tally_.is_finished[task] = true;
  ++tally_.finished;
  tally_.done_work += run_->expected_seconds[task];

  const Outcome& outcome = run_->outcomes[task];
  const std::size_t stage = run_->plan.tasks[task].stage_index;
  if (outcome.state == Outcome::State::computed) {
    ++tally_.computed_in_stage[stage];
  } else if (outcome.state == Outcome::State::failed && display_.print_error) {
    clear();
    display_.print_error(printable(
        fmt::format("error: {} failed. {}", run_->plan.describe(task), outcome.error->what()),
        "\n"));
  }
  --tally_.left_in_stage[stage];
  if (tally_.left_in_stage[stage] == 0 && tally_.computed_in_stage[stage] > 0 && !is_quiet_) {
    note(fmt::format("{}: {} computed", run_->plan.name(stage), tally_.computed_in_stage[stage]));
  }
}

void Progress::waiting(const std::string& reason) {
  tally_.waited += elapsed() - tally_.last_tick;
  if (is_due()) {
    show(fmt::format("{} of {} tasks: {}", tally_.finished, run_->selected.size(), reason));
  }
}

void Progress::tick(const Shares& running) {
  const std::vector<double>& expected = run_->expected_seconds;
  double done = tally_.done_work;
  for (const auto& [task, share] : running) {
    done += share * expected[task];
    // Where a long task is first seen to be, it was resumed. That took none of this run's time.
    if (share > 0 && expected[task] > long_seconds && tally_.seen_running.insert(task).second) {
      tally_.resumed_work += share * expected[task];
    }
  }
  if (!is_due() || running.empty()) {
    return;
  }
  // The estimates give the proportions, and the clock their scale. One second at the estimated
  // pace stands in until there is work to measure.
  const double total = tally_.total_work;
  const double worked = elapsed() - tally_.waited;
  const double left = (total - done) * (worked + 1) /
                      (done - tally_.resumed_work + std::min(static_cast<double>(workers_), total));
  show(fmt::format("{:.0f}%, {} of {} tasks, about {} left: {}",
                   total > 0 ? 100 * done / total : 100, tally_.finished, run_->selected.size(),
                   duration_text(left > 0 ? left : 0),
                   run_->plan.name(run_->plan.tasks[running.begin()->first].stage_index)));
}

} // namespace strata
