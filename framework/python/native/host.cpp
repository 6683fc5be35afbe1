#include "host.hpp"
#include "pipeline/diagnostics.hpp"
#include "sdk/core/thread_pool.hpp"

#include <strata/core/error.hpp>

#include <nanobind/stl/string.h>

#include <thread>

namespace strata::python {
namespace {

constexpr auto signal_interval = std::chrono::milliseconds(50);
constexpr const char* stopped = "The run was stopped.";

thread_local Host* own_host = nullptr;

/// Converts a Python `exception`. A strata.Error keeps its code and its fields.
Error convert_exception(nb::handle exception) {
  const nb::object parts =
      nb::module_::import_("strata._errors").attr("serialize_exception")(exception);
  ErrorFields fields;
  for (const auto [name, value] : nb::cast<nb::dict>(parts[2])) {
    fields[nb::cast<std::string>(name)] = nb::cast<std::string>(value);
  }
  return {parse_error_code(nb::cast<std::string>(parts[0])), nb::cast<std::string>(parts[1]),
          std::move(fields)};
}

} // namespace

Host& Host::current() {
  return *own_host;
}

void Host::serve(const std::function<void(Host&)>& job) {
  Host host;
  std::exception_ptr fault;
  std::thread worker([&] {
    own_host = &host;
    try {
      job(host);
    } catch (...) {
      fault = std::current_exception();
    }
    const std::lock_guard lock(host.mutex_);
    host.is_done_ = true;
    host.changed_.notify_one();
  });
  host.answer_until_done();
  worker.join();
  if (host.interruption_ || fault) {
    std::rethrow_exception(host.interruption_ ? host.interruption_ : fault);
  }
}

void Host::answer_until_done() {
  bool is_done = false;
  while (!is_done) {
    std::packaged_task<void()> call;
    {
      const nb::gil_scoped_release others_may_run;
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, signal_interval, [this] { return is_done_ || !calls_.empty(); });
      is_done = is_done_;
      if (!calls_.empty()) {
        call = std::move(calls_.front());
        calls_.pop_front();
      }
    }
    if (PyErr_CheckSignals() != 0) {
      interrupt(nb::python_error());
    }
    if (call.valid()) {
      call();
    }
  }
}

void Host::interrupt(nb::python_error&& error) {
  stop_.request();
  if (!interruption_) {
    interruption_ = std::make_exception_ptr(std::move(error));
  }
}

void Host::answer(const std::function<void()>& call) {
  if (stop_.is_requested()) {
    throw Error(stopped);
  }
  try {
    call();
  } catch (nb::python_error& error) {
    if (error.matches(PyExc_KeyboardInterrupt)) {
      interrupt(std::move(error));
      throw Error(stopped);
    }
    throw convert_exception(error.value());
  }
}

void Host::ask(const std::function<void()>& call) {
  // The task's time counts its own call, and not its wait behind other tasks' calls.
  std::promise<void> begun;
  std::packaged_task<void()> task([&] {
    begun.set_value();
    answer(call);
  });
  std::future<void> answered = task.get_future();
  const std::future<void> turn = begun.get_future();
  {
    const std::lock_guard lock(mutex_);
    calls_.push_back(std::move(task));
    changed_.notify_one();
  }
  turn.wait();
  ThreadPool::count_wait([&] { answered.wait(); });
  answered.get();
}

nb::handle Host::keep(nb::object object) {
  return kept_.emplace_back(std::move(object));
}

} // namespace strata::python
