// Software prefetching. A loop over the rows of a large tensor touches a little new memory at many
// addresses. The processor cannot predict those, and would spend most of its time waiting.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace gs {

// Only this much of a range is prefetched. The hardware prefetcher takes over from there.
inline constexpr size_t kPrefetchBytes = 2048;

// Prefetches the range that starts `shift` bytes from `start`. The address need not be valid.
inline void prefetch(const void* start, size_t bytes, ptrdiff_t shift = 0) {
  constexpr size_t kCacheLine = 64;
  const uintptr_t first = reinterpret_cast<uintptr_t>(start) + shift;
  for (size_t at = 0; at < std::min(bytes, kPrefetchBytes); at += kCacheLine) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not leave its array.
    __builtin_prefetch(reinterpret_cast<const void*>(first + at));
  }
  // Without this, GCC finds that the function has no effect and drops its calls.
  asm volatile("");
}

}  // namespace gs
