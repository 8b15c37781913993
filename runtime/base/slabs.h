// The allocator for small blocks, which it hands out in order of address. A long graph then lies in
// memory in the order of recording, so the processor can read ahead during a backward pass. On
// malloc's heap it would wait for each node.
#pragma once

#include <cstddef>
#include <span>

namespace gs::slabs {

// Sizes are multiples of the granule, to which blocks are aligned too.
inline constexpr size_t kGranule = 64;
inline constexpr size_t kMaxBytes = size_t{16} << 10;
inline constexpr size_t kSlabBytes = size_t{2} << 20;
// Empty slabs beyond this many go back to the system.
inline constexpr size_t kSpareSlabs = 32;

// Allocates up to `blocks.size()` blocks of this size, and returns how many. It returns 0 only if
// memory has run out.
size_t take(size_t bytes, std::span<void*> blocks) noexcept;
void give_back(void* block) noexcept;

// The number of mapped slabs, whether in use or spare.
size_t slab_count();

}  // namespace gs::slabs
