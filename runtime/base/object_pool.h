// Per-thread free lists for the small objects that every op call creates.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace gs::pool {

inline constexpr size_t kGranule = 64;
inline constexpr size_t kClasses = 12;
inline constexpr size_t kMaxBytes = kGranule * kClasses;

// One singly linked list of free blocks for each size class.
struct FreeLists {
  std::array<void*, kClasses> head{};
  // How many more blocks each list may take. It is zero before the thread's first allocation and
  // after its exit, which sends releases down the slow path.
  std::array<uint16_t, kClasses> room{};
};
// The initial-exec model makes access to a thread-local one load, and not a call into the dynamic
// linker.
extern thread_local constinit FreeLists free_lists [[gnu::tls_model("initial-exec")]];

void* allocate_slow(size_t bytes);
void release_slow(void* block, size_t bytes) noexcept;

inline void* allocate(size_t bytes) {
  const size_t index = (bytes - 1) / kGranule;
  if (index >= kClasses || free_lists.head[index] == nullptr) return allocate_slow(bytes);
  void* block = free_lists.head[index];
  free_lists.head[index] = *static_cast<void**>(block);
  ++free_lists.room[index];
  return block;
}

inline void release(void* block, size_t bytes) noexcept {
  const size_t index = (bytes - 1) / kGranule;
  if (index >= kClasses || free_lists.room[index] == 0) return release_slow(block, bytes);
  *static_cast<void**>(block) = free_lists.head[index];
  free_lists.head[index] = block;
  --free_lists.room[index];
}

// A class that derives from this is allocated from the pool by `new`.
struct Allocated {
  // NOLINTNEXTLINE(misc-new-delete-overloads): the sized delete below is its match.
  static void* operator new(size_t bytes) { return allocate(bytes); }
  static void operator delete(void* block, size_t bytes) noexcept { release(block, bytes); }
};

}  // namespace gs::pool
