#include "sdk/core/thread_pool.hpp"

#include <strata/core/parallel.hpp>

#include <utility> // Boost.Asio 1.74 forgets it.

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include <chrono>
#include <condition_variable>
#include <ctime>
#include <mutex>

namespace strata {
namespace {

thread_local ThreadPool* own_pool = nullptr;
thread_local double borrowed_seconds = 0;

/// The chunks of one loop. A helper that comes late finds none left, and never touches the body.
class Loop {
public:
  Loop(std::size_t chunks, const std::function<void(std::size_t)>& body)
      : end_(chunks), body_(body) {}

  void work(bool is_helper) {
    std::unique_lock lock(mutex_);
    while (next_ < end_) {
      const std::size_t chunk = next_++;
      ++running_;
      lock.unlock();
      std::exception_ptr fault;
      const double start = is_helper ? ThreadPool::clock() : 0;
      try {
        body_(chunk);
      } catch (...) {
        fault = std::current_exception();
      }
      const double seconds = is_helper ? ThreadPool::clock() - start : 0;
      lock.lock();
      helped_ += seconds;
      // The lowest chunk's fault is kept, so that the message does not depend on timing.
      if (fault && chunk < end_) {
        end_ = chunk;
        fault_ = fault;
      }
      --running_;
    }
    done_.notify_all();
  }

  void finish() {
    std::unique_lock lock(mutex_);
    done_.wait(lock, [this] { return running_ == 0; });
    borrowed_seconds += helped_;
    if (fault_) {
      std::rethrow_exception(std::exchange(fault_, nullptr));
    }
  }

private:
  std::mutex mutex_;
  std::condition_variable done_;
  std::size_t next_ = 0, end_, running_ = 0;
  const std::function<void(std::size_t)>& body_;
  double helped_ = 0;
  std::exception_ptr fault_;
};

} // namespace

struct ThreadPool::Threads : boost::asio::thread_pool {
  using thread_pool::thread_pool;
};

ThreadPool::ThreadPool(std::size_t threads)
    : threads_(std::make_unique<Threads>(threads)), size_(threads) {}

ThreadPool::~ThreadPool() {
  threads_->join();
}

void ThreadPool::post(std::function<void()> job) {
  boost::asio::post(threads_->get_executor(), [this, job = std::move(job)] {
    own_pool = this;
    job();
  });
}

double ThreadPool::clock() {
  timespec own{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &own);
  return static_cast<double>(own.tv_sec) + 1e-9 * static_cast<double>(own.tv_nsec) +
         borrowed_seconds;
}

double ThreadPool::timed(const std::function<void()>& work) {
  const double start = clock();
  work();
  return clock() - start;
}

void ThreadPool::count_wait(const std::function<void()>& wait) {
  const auto start = std::chrono::steady_clock::now();
  wait();
  borrowed_seconds +=
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void parallel_for(std::size_t chunks, const std::function<void(std::size_t)>& body) {
  const auto loop = std::make_shared<Loop>(chunks, body);
  const std::size_t threads = own_pool != nullptr ? std::min(chunks, own_pool->size()) : 1;
  for (std::size_t i = 1; i < threads; ++i) {
    own_pool->post([loop] { loop->work(true); });
  }
  loop->work(false);
  loop->finish();
}

} // namespace strata
