// Hints to the processor. A loop over the rows of a large tensor touches a little new memory in
// each of many places, which the processor does not foresee, and would mostly wait without them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "runtime/tensor/array.h"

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

// Of a dense host array, or of the memory that lies `steps` of its size away.
inline void prefetch_host(const Array& array, ptrdiff_t steps) {
  if (!array.is_contiguous() || array.place() != Place()) return;
  const int64_t bytes = array.numel() * item_size(array.dtype());
  prefetch(array.bytes(), bytes, steps * bytes);
}

// For a part of an array that is too large for the cache, in a loop that goes this way.
inline void prefetch_next_part(const Array& part, bool forwards) {
  constexpr size_t kLarge = size_t{2} << 20;
  if (part.storage().bytes() >= kLarge) prefetch_host(part, forwards ? 2 : -2);
}

}  // namespace gs
