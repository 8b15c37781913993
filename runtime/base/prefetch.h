// Hints to the processor. A loop over the rows of a large tensor touches a little new memory in
// each of many places, which the processor does not foresee, and would mostly wait without them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace gs {

// Beyond this, the processor has found the pattern for itself.
inline constexpr size_t kPrefetchBytes = 2048;

// The address need not be valid.
inline void prefetch(const void* start, size_t bytes, ptrdiff_t shift = 0) {
  constexpr size_t kCacheLine = 64;
  const uintptr_t first = reinterpret_cast<uintptr_t>(start) + shift;
  for (size_t at = 0; at < std::min(bytes, kPrefetchBytes); at += kCacheLine) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not leave its array.
    __builtin_prefetch(reinterpret_cast<const void*>(first + at));
  }
  asm volatile("");  // Or GCC finds that the function has no effect, and drops the calls.
}

}  // namespace gs
