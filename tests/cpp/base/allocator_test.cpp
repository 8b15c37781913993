#include "runtime/base/allocator.h"

#include <cstdint>
#include <vector>

#include "runtime/base/error.h"
#include "runtime/base/slabs.h"
#include "tests/cpp/harness/catch.h"

namespace gs::host_memory {
namespace {

#ifndef __SANITIZE_ADDRESS__  // It turns the cache off.
TEST_CASE("a freed block is aligned, and is used again") {
  for (const size_t bytes : {1, 700, 4097, 5'000'000}) {
    void* const block = allocate(bytes);
    CHECK(reinterpret_cast<uintptr_t>(block) % 64 == 0);
    release(block, bytes);
    CHECK((bytes <= slabs::kMaxBytes || cached_bytes() >= bytes));
    CHECK(allocate(bytes) == block);
    release(block, bytes);
  }
}
#endif

TEST_CASE("the cache stays within its limit, and can be emptied") {
  constexpr size_t kBytes = kCacheLimit / 4;
  std::vector<void*> blocks(7);
  for (void*& block : blocks) block = allocate(kBytes);
  for (void* block : blocks) release(block, kBytes);
  CHECK(cached_bytes() <= kCacheLimit);
  empty_cache();
  CHECK(cached_bytes() == 0);
}

TEST_CASE("an impossible size is a MemoryError") {
  CHECK_THROWS_AS(allocate(size_t{1} << 60), MemoryError);
}

}  // namespace
}  // namespace gs::host_memory
