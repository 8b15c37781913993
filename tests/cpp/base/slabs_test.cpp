#include "runtime/base/slabs.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <random>
#include <thread>
#include <vector>

#include "tests/cpp/harness/catch.h"

namespace gs::slabs {
namespace {

// No size class of the library's allocators, so these tests have its slabs to themselves.
constexpr size_t kBytes = 17 * kGranule * 7;

std::vector<void*> take_many(size_t bytes, size_t count) {
  std::vector<void*> blocks(count);
  for (size_t done = 0; done < count;) done += take(bytes, std::span(blocks).subspan(done));
  return blocks;
}

TEST_CASE("blocks keep their contents while other threads take and return theirs") {
  std::array<bool, 4> intact{};
  std::vector<std::thread> threads;
  for (size_t id = 0; id < intact.size(); ++id) {
    threads.emplace_back([&intact, id] {
      std::mt19937 random(id);
      const auto mark = static_cast<char>(id + 1);
      intact[id] = true;
      for (int round = 0; round < 40; ++round) {
        const size_t bytes = kGranule << random() % 9;
        std::vector<void*> blocks = take_many(bytes, 1 + random() % 400);
        for (void* block : blocks) std::memset(block, mark, bytes);
        std::shuffle(blocks.begin(), blocks.end(), random);
        for (void* block : blocks) {
          const auto* data = static_cast<const char*>(block);
          intact[id] &= reinterpret_cast<uintptr_t>(block) % kGranule == 0 && data[0] == mark &&
                        std::memcmp(data, data + 1, bytes - 1) == 0;
          give_back(block);
        }
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(std::count(intact.begin(), intact.end(), true) == 4);
}

#ifndef __SANITIZE_ADDRESS__  // It turns the slabs off.
TEST_CASE("blocks come in the order of their addresses, however they were returned") {
  const std::vector<void*> first = take_many(kBytes, 100);
  std::vector<void*> shuffled = first;
  std::shuffle(shuffled.begin(), shuffled.end(), std::mt19937(0));
  for (void* block : shuffled) give_back(block);
  const std::vector<void*> second = take_many(kBytes, 100);
  CHECK(std::is_sorted(first.begin(), first.end()));
  CHECK(second == first);
  for (void* block : second) give_back(block);
}

TEST_CASE("empty slabs beyond the spares go back to the system") {
  const size_t before = slab_count();
  const std::vector<void*> blocks =
      take_many(kBytes, (before + 3 * kSpareSlabs) * kSlabBytes / kBytes);
  CHECK(slab_count() >= before + 3 * kSpareSlabs);
  for (void* block : blocks) give_back(block);
  CHECK(slab_count() <= before + kSpareSlabs + 1);
}
#endif

}  // namespace
}  // namespace gs::slabs
