#include "runtime/base/fork_safe_mutex.h"

#include <pthread.h>

namespace gs {
namespace {

constinit std::mutex list_mutex;
constinit ForkSafeMutex* first = nullptr;

}  // namespace

void ForkSafeMutex::enroll() {
  [[maybe_unused]] static const int installed = pthread_atfork(lock_all, unlock_all, unlock_all);
  const std::lock_guard lock(list_mutex);
  if (enrolled_.load(std::memory_order_relaxed)) return;
  next_ = first;
  first = this;
  enrolled_.store(true, std::memory_order_release);
}

void ForkSafeMutex::lock_all() {
  list_mutex.lock();
  for (ForkSafeMutex* each = first; each != nullptr; each = each->next_) each->mutex_.lock();
}

void ForkSafeMutex::unlock_all() {
  for (ForkSafeMutex* each = first; each != nullptr; each = each->next_) each->mutex_.unlock();
  list_mutex.unlock();
}

}  // namespace gs
