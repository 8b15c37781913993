// What the runtime needs from the embedder, which is the interpreter that calls it, such as Python:
// source lines, interrupts, and the release of the interpreter's lock.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gs {

// An interned "file:line". Zero is an unknown line, as in a C++ program.
using LineId = uint32_t;

LineId intern_line(std::string_view file, int line);
std::string describe_line(LineId id);

// The embedder sets these once, as it loads. They are all null in a plain C++ application.
struct EmbedderHooks {
  LineId (*current_line)() = nullptr;
  void (*poll)() = nullptr;
  void* (*unlock)() = nullptr;
  void (*relock)(void* token) = nullptr;
};
extern constinit EmbedderHooks embedder_hooks;

// The line of the user's code that is running, or 0.
inline LineId current_line() {
  return embedder_hooks.current_line != nullptr ? embedder_hooks.current_line() : 0;
}

// Throws if the user has pressed Ctrl-C. Long loops call it. The interpreter's other threads may
// run during the call.
inline void check_interrupt() {
  if (embedder_hooks.poll != nullptr) embedder_hooks.poll();
}

// A kernel that touches fewer elements keeps the interpreter's lock, since retaking the lock would
// cost more than the kernel.
inline constexpr int64_t kUnlockElements = int64_t{1} << 16;

// Releases the interpreter's lock while it lives, if `elements` is large enough. Other threads may
// then change any Tensor, so within its scope use only Arrays that you own.
class InterpreterUnlock {
 public:
  explicit InterpreterUnlock(int64_t elements)
      : token_(elements >= kUnlockElements && embedder_hooks.unlock != nullptr
                   ? embedder_hooks.unlock()
                   : nullptr) {}
  InterpreterUnlock(const InterpreterUnlock&) = delete;
  InterpreterUnlock& operator=(const InterpreterUnlock&) = delete;
  // This is not noexcept, because Python ends a daemon thread at exit by unwinding its stack when
  // it asks for the lock.
  ~InterpreterUnlock() noexcept(false) {
    if (token_ != nullptr) embedder_hooks.relock(token_);
  }

 private:
  void* token_;
};

}  // namespace gs
