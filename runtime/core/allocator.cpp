#include "runtime/core/allocator.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <utility>

#include "runtime/core/fork_safe_mutex.h"
#include "runtime/core/message.h"
#include "runtime/core/slabs.h"

namespace gs::host_memory {
namespace {

constexpr size_t kAlignment = 64;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kStepsPerDoubling = 8;  // So rounding wastes at most an eighth.

#ifdef __SANITIZE_ADDRESS__
constexpr bool kCaching = false;  // Reuse would hide use-after-free from the sanitizer.
#else
constexpr bool kCaching = true;
#endif

struct SizeClass {
  size_t index;
  size_t bytes;
};

SizeClass class_of(size_t bytes) {
  const size_t last = std::max(bytes, kAlignment * kStepsPerDoubling + 1) - 1;
  const size_t shift = std::bit_width(last / kStepsPerDoubling) - 1;
  const size_t steps = last >> shift;
  return {shift * kStepsPerDoubling + steps - kStepsPerDoubling, (steps + 1) << shift};
}

// Each free block holds the address of the next one of its class.
using FreeLists = std::array<void*, 64 * kStepsPerDoubling>;
constinit ForkSafeMutex mutex;
constinit FreeLists free_lists{};
constinit size_t cached = 0;

void* fresh_block(size_t bytes) {
  const bool huge = bytes >= 2 * kHugePage;
  void* block = nullptr;
  if (posix_memalign(&block, huge ? kHugePage : kAlignment, bytes) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
  if (huge) madvise(block, bytes, MADV_HUGEPAGE);
#endif
  return block;
}

}  // namespace

void* allocate(size_t bytes) {
  const SizeClass size = class_of(bytes);
  if (void* block = nullptr; size.bytes <= slabs::kMaxBytes) {
    if (slabs::take(size.bytes, {&block, 1}) > 0) return block;
    empty_cache();
    if (slabs::take(size.bytes, {&block, 1}) > 0) return block;
    fail<MemoryError>("cannot allocate {} bytes", bytes);
  }
  {
    const std::lock_guard lock(mutex);
    if (void* block = free_lists[size.index]) {
      free_lists[size.index] = *static_cast<void**>(block);
      cached -= size.bytes;
      return block;
    }
  }
  if (void* block = fresh_block(size.bytes)) return block;
  empty_cache();
  if (void* block = fresh_block(size.bytes)) return block;
  fail<MemoryError>("cannot allocate {} bytes", bytes);
}

void release(void* block, size_t bytes) noexcept {
  const SizeClass size = class_of(bytes);
  if (size.bytes <= slabs::kMaxBytes) return slabs::give_back(block);
  if (!kCaching || size.bytes > kCacheLimit) return std::free(block);
  while (true) {
    {
      const std::lock_guard lock(mutex);
      if (cached + size.bytes <= kCacheLimit) {
        *static_cast<void**>(block) = std::exchange(free_lists[size.index], block);
        cached += size.bytes;
        return;
      }
    }
    // A full cache is mostly sizes that the program no longer asks for.
    empty_cache();
  }
}

size_t cached_bytes() {
  const std::lock_guard lock(mutex);
  return cached;
}

void empty_cache() noexcept {
  FreeLists lists{};
  {
    const std::lock_guard lock(mutex);
    lists.swap(free_lists);
    cached = 0;
  }
  for (void* block : lists) {
    while (block != nullptr) std::free(std::exchange(block, *static_cast<void**>(block)));
  }
}

}  // namespace gs::host_memory
