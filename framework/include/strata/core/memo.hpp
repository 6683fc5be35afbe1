#pragma once

#include <functional>
#include <memory>
#include <mutex>

namespace strata {

/// Numbers that a view makes on first use, and keeps until the runner releases the view. Any thread
/// may call it. `Value::memo` makes one.
template <class T> class Memo {
public:
  explicit Memo(std::function<T()> make) : make_(std::move(make)) {}

  /// After `forget` they are made again.
  std::shared_ptr<const T> get() {
    const std::lock_guard lock(mutex_);
    if (!kept_) {
      kept_ = std::make_shared<const T>(make_());
    }
    return kept_;
  }
  void forget() {
    const std::lock_guard lock(mutex_);
    kept_.reset();
  }

private:
  std::function<T()> make_;
  std::mutex mutex_;
  std::shared_ptr<const T> kept_;
};

} // namespace strata
