// Per-thread free lists for the small objects that every op call creates.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace gs::pool {

inline constexpr size_t kGranule = 64;
inline constexpr size_t kClasses = 12;
inline constexpr size_t kMaxBytes = kGranule * kClasses;

struct FreeLists {
  std::array<void*, kClasses> head{};
  // How many more blocks each list takes. Zero until the thread first allocates and after it exits.
  std::array<uint16_t, kClasses> room{};
};
// Initial-exec makes a thread-local one load instead of a call into the dynamic linker.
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

// Base of the classes that `new` takes from the pool.
struct Allocated {
  // NOLINTNEXTLINE(misc-new-delete-overloads): the sized delete below is its match.
  static void* operator new(size_t bytes) { return allocate(bytes); }
  static void operator delete(void* block, size_t bytes) noexcept { release(block, bytes); }
};

}  // namespace gs::pool
