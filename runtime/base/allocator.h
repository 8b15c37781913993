// The caching allocator for host memory. Without it, page faults dominate large elementwise ops.
#pragma once

#include <cstddef>

namespace gs::host_memory {

// Freed blocks are kept for reuse up to this many bytes more than are in use, and up to this many
// when the system is asked for more. Small ones come from slabs.
inline constexpr size_t kCacheLimit = size_t{512} << 20;

// Aligned to 64 bytes. Throws MemoryError.
void* allocate(size_t bytes);
void release(void* block, size_t bytes) noexcept;

size_t cached_bytes();
void empty_cache() noexcept;

}  // namespace gs::host_memory
