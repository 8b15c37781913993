// The caching allocator for host memory. Without it, page faults dominate large elementwise ops.
#pragma once

#include <cstddef>

namespace gs::host_memory {

// The cache of freed blocks may exceed the memory in use by this many bytes. Before more memory is
// mapped, it is trimmed to this many. Small blocks come from slabs.h, and do not count.
inline constexpr size_t kCacheLimit = size_t{512} << 20;

// Returns memory that is aligned to 64 bytes, or throws MemoryError.
void* allocate(size_t bytes);
// `bytes` must be the size that was allocated.
void release(void* block, size_t bytes) noexcept;

size_t cached_bytes();
void empty_cache() noexcept;

}  // namespace gs::host_memory
