#pragma once

#include <functional>
#include <memory>

namespace strata {

/// The threads that run tasks. Those that are idle serve the `parallel_for` of the others.
class ThreadPool {
public:
  explicit ThreadPool(std::size_t threads);
  /// Waits for all jobs.
  ~ThreadPool();

  /// The job must not throw.
  void post(std::function<void()> job);
  std::size_t size() const { return size_; }

  /// Processor seconds of this thread, and of others while they help it. So a busy machine, or a
  /// suspended one, makes no task look slower.
  static double clock();
  /// Runs `work`, and returns what it took by that clock.
  static double timed(const std::function<void()>& work);
  /// Counts a wait for work that another thread, or a device, does for this one.
  static void count_wait(const std::function<void()>& wait);

private:
  struct Threads;
  std::unique_ptr<Threads> threads_;
  std::size_t size_;
};

} // namespace strata
