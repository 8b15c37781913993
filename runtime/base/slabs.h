// Small blocks, handed out in the order of their addresses. A long graph then lies in memory as it
// was recorded, and the processor reads ahead of a pass; on malloc's heap it waits for each node.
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

// Fills some leading part of `blocks` and returns its length, which is 0 if memory has run out.
size_t take(size_t bytes, std::span<void*> blocks) noexcept;
void give_back(void* block) noexcept;

// In use or spare.
size_t slab_count();

}  // namespace gs::slabs
