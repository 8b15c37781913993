// What the embedding language supplies: source lines, interrupts, and a lock to let go of.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gs {

// An interned "file:line". Zero is an unknown line, as in a C++ program.
using LineId = uint32_t;

LineId intern_line(std::string_view file, int line);
std::string describe_line(LineId id);

struct HostHooks {
  LineId (*current_line)() = nullptr;
  void (*poll)() = nullptr;
  void* (*unlock)() = nullptr;
  void (*relock)(void* token) = nullptr;
};
extern constinit HostHooks host_hooks;

inline LineId current_line() {
  return host_hooks.current_line != nullptr ? host_hooks.current_line() : 0;
}

// For long loops: throws if the user has interrupted the program. Other host threads may run.
inline void poll_host() {
  if (host_hooks.poll != nullptr) host_hooks.poll();
}

// Kernels that touch fewer elements keep the host's lock: retaking it would cost more.
inline constexpr int64_t kUnlockElements = int64_t{1} << 16;

// Lets other host threads run. Within its scope, touch no Tensor: only Arrays that you own.
class HostUnlock {
 public:
  explicit HostUnlock(int64_t elements)
      : token_(elements >= kUnlockElements && host_hooks.unlock != nullptr ? host_hooks.unlock()
                                                                           : nullptr) {}
  HostUnlock(const HostUnlock&) = delete;
  HostUnlock& operator=(const HostUnlock&) = delete;
  // Not noexcept: Python ends a daemon thread by unwinding it when it asks for the lock at exit.
  ~HostUnlock() noexcept(false) {
    if (token_ != nullptr) host_hooks.relock(token_);
  }

 private:
  void* token_;
};

}  // namespace gs
