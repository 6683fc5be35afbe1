#pragma once

#include "runner/observer.hpp"
#include "runner/run.hpp"

#include <chrono>

namespace strata {

/// Where progress is shown. No function may throw.
struct Display {
  std::function<void(const std::string& line)> print; ///< A line that stays.
  /// Replaces the one changing line, or clears it with no text. Null where lines cannot change.
  std::function<void(const std::string& line)> redraw;
  /// Prints the error of a failed task. Null for a front end that reports failures itself.
  std::function<void(const std::string& line)> print_error;

  static Display standard_error();
};

/// An observer for front ends, which shows how far a run is: on one changing line where it can,
/// else on plain lines.
class Progress : public Observer {
public:
  /// A quiet one does not list finished stages.
  explicit Progress(bool is_quiet = false, Display display = Display::standard_error());
  Progress(const Progress&) = delete;
  ~Progress() override;

  void began(const Run& run, std::size_t workers) override;
  void finished(std::size_t task) override;
  void tick(const Shares& running) override;
  void waiting(const std::string& reason) override;
  void note(const std::string& text) override;
  void ended() override;

private:
  /// What is counted afresh for each run. Work is in estimated seconds.
  struct Tally {
    std::vector<std::size_t> left_in_stage, computed_in_stage;
    std::vector<bool> is_finished;
    std::set<std::size_t> seen_running;
    std::size_t finished = 0;
    double total_work = 0, done_work = 0, resumed_work = 0;
    double last_shown = 0, last_tick = 0, waited = 0;
  };

  double elapsed() const;
  bool is_due();
  void clear() const;
  void show(const std::string& text);

  const Run* run_ = nullptr;
  std::size_t workers_ = 1;
  Tally tally_;
  bool is_quiet_;
  Display display_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// "42 s", "3 min 20 s", "1 h 5 min"
std::string duration_text(double seconds);

} // namespace strata
