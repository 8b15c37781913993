#include "runtime/base/object_pool.h"

#include <algorithm>
#include <new>

#include "runtime/base/allocator.h"
#include "runtime/base/slabs.h"

namespace gs::pool {

thread_local constinit FreeLists free_lists [[gnu::tls_model("initial-exec")]];

namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr uint16_t kBlocksPerList = 0;  // Reuse would hide use-after-free from the sanitizer.
#else
constexpr uint16_t kBlocksPerList = 1024;
#endif

constexpr size_t kRefill = 5;

struct ListOwner {
  ListOwner() { free_lists.room.fill(kBlocksPerList); }
  ListOwner(const ListOwner&) = delete;
  ListOwner& operator=(const ListOwner&) = delete;
  ~ListOwner() {
    for (void* block : free_lists.head) {
      while (block != nullptr) {
        void* next = *static_cast<void**>(block);
        slabs::give_back(block);
        block = next;
      }
    }
    free_lists = {};
  }
};

}  // namespace

void* allocate_slow(size_t bytes) {
  static thread_local const ListOwner owner;
  if (bytes > kMaxBytes) return host_memory::allocate(bytes);
  const size_t index = (bytes - 1) / kGranule;
  std::array<void*, kRefill> blocks{};
  const size_t wanted = std::min<size_t>(kRefill, free_lists.room[index] + 1);
  size_t count = slabs::take((index + 1) * kGranule, {blocks.data(), wanted});
  if (count == 0) {
    host_memory::empty_cache();
    count = slabs::take((index + 1) * kGranule, {blocks.data(), wanted});
  }
  if (count == 0) throw std::bad_alloc();
  while (count > 1) release(blocks[--count], bytes);
  return blocks[0];
}

void release_slow(void* block, size_t bytes) noexcept {
  bytes > kMaxBytes ? host_memory::release(block, bytes) : slabs::give_back(block);
}

}  // namespace gs::pool
