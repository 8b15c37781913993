// Times the steps of op calls and of backward passes, on every thread. While it is off, a step
// costs one test.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>

namespace gs::profiler {

// The step that an event times. `Wrapper` is a call from Python, `Forward` the op within it, `Node`
// the making of its grad node, `Backward` that node's run, and `Engine` a whole backward pass.
enum class Phase : uint8_t { Wrapper, Forward, Node, Backward, Engine };

struct Event {
  const char* name;
  int64_t begin;  // In nanoseconds of the monotonic clock.
  int64_t end;
  int32_t thread;  // The operating system's id of the thread.
  Phase phase;
};

// Starts recording, or throws RuntimeError if that has begun already. A forked child does not
// inherit a recording.
void start();
// Stops recording, and returns the events that began and ended since `start`. Each thread's are in
// order of their ends. Throws MemoryError if some could not be stored.
std::deque<Event> stop();

namespace detail {
extern constinit std::atomic<bool> recording;
[[gnu::cold]] int64_t now() noexcept;
[[gnu::cold]] void record(Phase phase, const char* name, int64_t begin) noexcept;
}  // namespace detail

// An event that lasts as long as this object. The name must live as long as the process.
class Span {
 public:
  [[gnu::always_inline]] Span(Phase phase, const char* name) : name_(name), phase_(phase) {
    if (detail::recording.load(std::memory_order_relaxed)) [[unlikely]]
      begin_ = detail::now();
  }
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  [[gnu::always_inline]] ~Span() {
    if (begin_ != 0) [[unlikely]]
      detail::record(phase_, name_, begin_);
  }

 private:
  const char* name_;
  int64_t begin_ = 0;
  Phase phase_;
};

}  // namespace gs::profiler
