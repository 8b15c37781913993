// A process-wide mutex that a forked child never inherits in the locked state.
#pragma once

#include <atomic>
#include <mutex>

namespace gs {

// It must have static lifetime. Never take one while holding another, since `fork` takes them all.
class ForkSafeMutex {
 public:
  constexpr ForkSafeMutex() = default;

  void lock() {
    if (!enrolled_.load(std::memory_order_acquire)) enroll();
    mutex_.lock();
  }
  void unlock() { mutex_.unlock(); }

 private:
  void enroll();
  static void lock_all();
  static void unlock_all();

  std::mutex mutex_;
  std::atomic<bool> enrolled_{false};
  ForkSafeMutex* next_ = nullptr;
};

}  // namespace gs
