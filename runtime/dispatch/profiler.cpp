#include "runtime/dispatch/profiler.h"

#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <memory>
#include <new>
#include <utility>

#include "runtime/base/call_site.h"
#include "runtime/base/fork_safe_mutex.h"
#include "runtime/base/message.h"

namespace gs::profiler {

constinit std::atomic<bool> detail::recording{false};

namespace {

struct Recording {
  std::deque<Event> events;  // A vector's growth would show as a slow op.
  int64_t begin = 0;
  int64_t lost = 0;
};

constinit ForkSafeMutex mutex;
// This is not freed at exit, when other threads may still be running ops.
constinit Recording* current = nullptr;
thread_local constinit int32_t thread_id = 0;

void leave_to_parent() {
  detail::recording.store(false);
  current = nullptr;
  thread_id = 0;
}

}  // namespace

int64_t detail::now() noexcept {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void detail::record(Phase phase, const char* name, int64_t begin) noexcept {
  const int64_t end = now();
  if (thread_id == 0) thread_id = gettid();
  // A node is named after the op that the user called, as it is in its backward event and in
  // errors.
  if (phase == Phase::Node && gs::detail::outer_op != nullptr) name = gs::detail::outer_op;
  const std::lock_guard lock(mutex);
  if (current == nullptr || begin < current->begin) return;
  try {
    current->events.push_back({name, begin, end, thread_id, phase});
  } catch (const std::bad_alloc&) {
    ++current->lost;
  }
}

void start() {
  [[maybe_unused]] static const int installed = pthread_atfork(nullptr, nullptr, leave_to_parent);
  const std::lock_guard lock(mutex);
  if (current != nullptr) fail<RuntimeError>("the profiler is recording already");
  current = new Recording{.begin = detail::now()};
  detail::recording.store(true);
}

std::deque<Event> stop() {
  const std::lock_guard lock(mutex);
  detail::recording.store(false);
  const std::unique_ptr<Recording> ended(std::exchange(current, nullptr));
  if (!ended) return {};
  if (ended->lost != 0) fail<MemoryError>("the profiler had no room for {} events", ended->lost);
  return std::move(ended->events);
}

}  // namespace gs::profiler
