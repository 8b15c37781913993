#include "runtime/base/allocator.h"

#include <sys/resource.h>

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "runtime/base/fork_safe_mutex.h"
#include "runtime/base/message.h"
#include "runtime/base/segments.h"
#include "runtime/base/slabs.h"

namespace gs::host_memory {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr bool kCaching = false;  // Reuse would hide use-after-free from the sanitizer.
#else
constexpr bool kCaching = true;
#endif

constinit ForkSafeMutex mutex;
constinit Segments segments;

// Rounds up to one of eight sizes for each power of two. Few slabs are then open, and rounding
// wastes at most about an eighth.
size_t slab_size(size_t bytes) {
  const size_t step = std::max(slabs::kGranule, std::bit_floor(bytes) / 8);
  return (std::max(bytes, 8 * slabs::kGranule + 1) + step - 1) & -step;
}

// How much of the cache survives when memory is mapped. Under a limit on the address space, it must
// leave room for the process's other allocators.
size_t kept_while_growing() {
  rlimit addresses{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &addresses);
  return std::min<size_t>(kCacheLimit, addresses.rlim_cur / 8);
}

void* take(size_t bytes) {
  void* block = nullptr;
  if (bytes <= slabs::kMaxBytes) {
    return slabs::take(slab_size(bytes), {&block, 1}) > 0 ? block : nullptr;
  }
  if (!kCaching) return posix_memalign(&block, Segments::kAlignment, bytes) == 0 ? block : nullptr;
  const std::lock_guard lock(mutex);
  block = segments.take(bytes);
  if (block != nullptr) return block;
  segments.trim(kept_while_growing());
  segments.grow(bytes);
  return segments.take(bytes);
}

}  // namespace

void* allocate(size_t bytes) {
  if (void* block = take(bytes)) return block;
  empty_cache();
  if (void* block = take(bytes)) return block;
  fail<MemoryError>("cannot allocate {} bytes", bytes);
}

void release(void* block, size_t bytes) noexcept {
  if (bytes <= slabs::kMaxBytes) return slabs::give_back(block);
  if (!kCaching) return std::free(block);
  const std::lock_guard lock(mutex);
  segments.give_back(block);
  const size_t limit = kCacheLimit + segments.taken_bytes();
  // The cache is trimmed to somewhat below the limit, so that the next release need not trim again.
  if (segments.cached_bytes() > limit) segments.trim(limit - kCacheLimit / 8);
}

size_t cached_bytes() {
  const std::lock_guard lock(mutex);
  return segments.cached_bytes();
}

void empty_cache() noexcept {
  const std::lock_guard lock(mutex);
  segments.trim(0);
}

}  // namespace gs::host_memory
