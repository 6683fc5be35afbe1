// All Python code runs on the thread that called strata, one call at a time, while the engine works
// on others. So Ctrl-C, debuggers and global seeds work in a plugin as they do anywhere else.
#pragma once

#include "runner/stop_token.hpp"

#include <nanobind/nanobind.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>

namespace strata::python {

namespace nb = nanobind;

/// The calling thread, as the engine's threads see it.
class Host {
public:
  /// Call it with the GIL. Runs `job` on another thread, and meanwhile answers it and watches for
  /// signals. It returns only once the job has ended, and throws the signal's exception or the
  /// job's.
  static void serve(const std::function<void(Host&)>& job);
  /// For the thread of a job.
  static Host& current();

  /// Runs `call` on the calling thread, with the GIL, and waits. What Python raises is thrown as an
  /// Error, with its traceback.
  void ask(const std::function<void()>& call);
  /// Within `ask`: keeps an object until the job has ended, so that other threads may hold a
  /// handle.
  nb::handle keep(nb::object object);

  const StopToken& stop() const { return stop_; }

private:
  void answer(const std::function<void()>& call);
  void interrupt(nb::python_error&& error);
  void answer_until_done();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::packaged_task<void()>> calls_;
  bool is_done_ = false;
  StopToken stop_;
  std::exception_ptr interruption_;
  std::vector<nb::object> kept_;
};

} // namespace strata::python
