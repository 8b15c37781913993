// Asks the processor to load an array's memory before it is needed.
#pragma once

#include "runtime/base/prefetch.h"
#include "runtime/tensor/array.h"

namespace gs {

// Prefetches the memory that lies `steps` times the array's size past its start. It does nothing
// unless the array is contiguous and on the host.
inline void prefetch_host(const Array& array, ptrdiff_t steps) {
  if (!array.is_contiguous() || array.place() != Place()) return;
  const int64_t bytes = array.numel() * item_size(array.dtype());
  prefetch(array.bytes(), bytes, steps * bytes);
}

// Prefetches for a loop over equal parts, such as rows, of a storage that is too large for the
// cache. It fetches the part two iterations after `part`.
inline void prefetch_next_part(const Array& part, bool forwards) {
  constexpr size_t kLarge = size_t{2} << 20;
  if (part.storage().bytes() >= kLarge) prefetch_host(part, forwards ? 2 : -2);
}

}  // namespace gs
