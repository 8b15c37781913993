#include "runtime/base/segments.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <random>
#include <span>
#include <vector>

#include "tests/cpp/harness/catch.h"

namespace gs {
namespace {

constexpr size_t kMiB = size_t{1} << 20;

struct Heap : Segments {
  ~Heap() { trim(0); }

  std::span<unsigned char> filled(size_t bytes, int value) {
    void* data = take(bytes);
    if (data == nullptr) {
      grow(bytes);
      data = take(bytes);
    }
    REQUIRE(data != nullptr);
    REQUIRE(reinterpret_cast<uintptr_t>(data) % kAlignment == 0);
    return {static_cast<unsigned char*>(std::memset(data, value, bytes)), bytes};
  }
};

bool is_resident(unsigned char* byte) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  unsigned char state = 0;
  return mincore(byte - reinterpret_cast<uintptr_t>(byte) % page, page, &state) == 0 &&
         (state & 1) != 0;
}

TEST_CASE("free neighbours serve a larger block, and a large one serves smaller ones") {
  Heap heap;
  std::vector<unsigned char*> parts(3);
  for (auto*& part : parts) part = heap.filled(kMiB, 1).data();
  auto* const fence = heap.filled(kMiB, 2).data();
  for (const int index : {0, 2, 1}) heap.give_back(parts[index]);

  auto* const whole = heap.filled(3 * kMiB, 3).data();
  CHECK(whole == parts[0]);
  heap.give_back(whole);
  for (auto* part : parts) CHECK(heap.filled(kMiB, 4).data() == part);
  CHECK(heap.cached_bytes() == 0);
  for (auto* part : parts) heap.give_back(part);
  heap.give_back(fence);
}

TEST_CASE("a block that is in use does not keep the free pages of its segment") {
  Heap heap;
  const auto freed = heap.filled(4 * kMiB, 1);
  const auto kept = heap.filled(kMiB, 2);
  heap.give_back(freed.data());
  heap.trim(5 * kMiB);
  CHECK(is_resident(&freed[kMiB]));
  heap.trim(kMiB);
  CHECK_FALSE(is_resident(&freed[kMiB]));
  CHECK(heap.cached_bytes() == 0);
  CHECK((kept.front() == 2 && kept.back() == 2));
  heap.give_back(kept.data());
}

TEST_CASE("a segment that has lost its middle serves and frees the blocks on both sides") {
  Heap heap;
  const auto first = heap.filled(20'000, 1);
  const auto freed = heap.filled(4 * kMiB, 2);
  const auto last = heap.filled(20'000, 3);
  heap.give_back(freed.data());
  heap.trim(0);
  CHECK(heap.take(kMiB) == nullptr);
  CHECK((first.back() == 1 && last.front() == 3 && last.back() == 3));
  heap.give_back(first.data());
  CHECK(heap.filled(20'000, 4).data() == first.data());
  for (const auto& each : {first, last}) heap.give_back(each.data());
  heap.trim(0);
  CHECK(heap.take(1) == nullptr);
}

TEST_CASE("blocks of random sizes keep their bytes, and all of the memory comes back") {
  Heap heap;
  std::mt19937 random(7);
  std::vector<std::span<unsigned char>> blocks(40);
  for (int turn = 0; turn < 2000; ++turn) {
    const size_t slot = random() % blocks.size();
    auto& block = blocks[slot];
    if (!block.empty()) {
      REQUIRE(block[0] == slot + 1);
      REQUIRE(std::memcmp(block.data(), block.data() + 1, block.size() - 1) == 0);
      heap.give_back(block.data());
    }
    const size_t least = turn % 700 == 350 ? Segments::kSegmentBytes - 1024 : 1;
    block = heap.filled(least + random() % (size_t{1} << (10 + random() % 12)),
                        static_cast<int>(slot + 1));
    if (turn % 97 == 0) heap.trim(random() % kMiB);
  }
  for (const auto& block : blocks) heap.give_back(block.data());
  CHECK(heap.taken_bytes() == 0);
  heap.trim(0);
  CHECK(heap.cached_bytes() == 0);
  CHECK(heap.take(1) == nullptr);
}

TEST_CASE("a size that would overflow gets no block") {
  Heap heap;
  heap.give_back(heap.filled(kMiB, 1).data());
  heap.grow(SIZE_MAX);
  CHECK(heap.take(SIZE_MAX) == nullptr);
}

}  // namespace
}  // namespace gs
