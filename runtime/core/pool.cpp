#include "runtime/core/pool.h"

#include <cstdlib>
#include <new>

namespace gs::pool {

thread_local constinit FreeLists free_lists [[gnu::tls_model("initial-exec")]];

namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr uint16_t kBlocksPerList = 0;  // Reuse would hide use-after-free from the sanitizer.
#else
constexpr uint16_t kBlocksPerList = 1024;
#endif

struct ListOwner {
  ListOwner() { free_lists.room.fill(kBlocksPerList); }
  ListOwner(const ListOwner&) = delete;
  ListOwner& operator=(const ListOwner&) = delete;
  ~ListOwner() {
    for (void* block : free_lists.head) {
      while (block != nullptr) {
        void* next = *static_cast<void**>(block);
        std::free(block);
        block = next;
      }
    }
    free_lists = {};
  }
};

}  // namespace

void* allocate_slow(size_t bytes) {
  static thread_local const ListOwner owner;
  void* block = std::malloc((bytes + kGranule - 1) / kGranule * kGranule);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void release_slow(void* block) noexcept { std::free(block); }

}  // namespace gs::pool
