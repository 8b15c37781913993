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
struct HostHooks {
  LineId (*current_line)() = nullptr;
  void (*poll)() = nullptr;
  void* (*unlock)() = nullptr;
  void (*relock)(void* token) = nullptr;
};
extern constinit HostHooks host_hooks;

// The line of the user's code that is running, or 0.
inline LineId current_line() {
  return host_hooks.current_line != nullptr ? host_hooks.current_line() : 0;
}

// Throws if the user has pressed Ctrl-C. Long loops call it. The interpreter's other threads may
// run during the call.
inline void poll_host() {
  if (host_hooks.poll != nullptr) host_hooks.poll();
}

// A kernel that touches fewer elements keeps the interpreter's lock, since retaking the lock would
// cost more than the kernel.
inline constexpr int64_t kUnlockElements = int64_t{1} << 16;

// Releases the interpreter's lock while it lives, if `elements` is large enough. Other threads may
// then change any Tensor, so within its scope use only Arrays that you own.
class HostUnlock {
 public:
  explicit HostUnlock(int64_t elements)
      : token_(elements >= kUnlockElements && host_hooks.unlock != nullptr ? host_hooks.unlock()
                                                                           : nullptr) {}
  HostUnlock(const HostUnlock&) = delete;
  HostUnlock& operator=(const HostUnlock&) = delete;
  // This is not noexcept, because Python ends a daemon thread at exit by unwinding its stack when
  // it asks for the lock.
  ~HostUnlock() noexcept(false) {
    if (token_ != nullptr) host_hooks.relock(token_);
  }

 private:
  void* token_;
};

}  // namespace gs
