#include "runtime/base/slabs.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <utility>

#include "runtime/base/fork_safe_mutex.h"
#include "runtime/base/prefetch.h"

namespace gs::slabs {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr bool kUsesSlabs = false;  // They would hide overflows and reuse from the sanitizer.
#else
constexpr bool kUsesSlabs = true;
#endif

// The header of a slab, which blocks of one size follow. A slab is aligned to its own size, so a
// block's address gives its header.
class alignas(kGranule) Slab {
 public:
  explicit Slab(size_t bytes)
      : bytes_(static_cast<uint32_t>(bytes)), capacity_((kSlabBytes - sizeof(Slab)) / bytes) {}

  static Slab& of(void* block) {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(block) % kSlabBytes;
    return *reinterpret_cast<Slab*>(static_cast<std::byte*>(block) - offset);
  }

  size_t block_bytes() const { return bytes_; }
  bool is_full() const { return taken_ == capacity_; }
  bool is_empty() const { return taken_ == 0; }

  // The lowest free block of a slab that is not full.
  void* take() {
    while (in_use_[first_open_] == UINT64_MAX) ++first_open_;
    const int bit = std::countr_one(in_use_[first_open_]);
    in_use_[first_open_] |= uint64_t{1} << bit;
    resident_ = std::max(resident_, ++taken_);
    return blocks() + (size_t{first_open_} * 64 + bit) * bytes_;
  }

  void give_back(void* block) {
    const uint32_t index =
        static_cast<uint32_t>(static_cast<std::byte*>(block) - blocks()) / bytes_;
    in_use_[index / 64] &= ~(uint64_t{1} << index % 64);
    first_open_ = std::min(first_open_, index / 64);
    --taken_;
  }

  // Returns the pages between its blocks to the system, if that frees much.
  void trim() {
    if (size_t{resident_ - taken_} * bytes_ < kSlabBytes / 4) return;
    static const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    auto* const start = reinterpret_cast<std::byte*>(this);
    madvise(start, kSlabBytes, MADV_NOHUGEPAGE);
    for (size_t index = 0, first_free = 0; index <= capacity_; ++index) {
      if (index < capacity_ && (in_use_[index / 64] >> index % 64 & 1) == 0) continue;
      const size_t from = (sizeof(Slab) + first_free * bytes_ + page - 1) / page * page;
      const size_t to = (sizeof(Slab) + index * bytes_) / page * page;
      if (from < to) madvise(start + from, to - from, MADV_DONTNEED);
      first_free = index + 1;
    }
    resident_ = taken_;
  }

  // These link it into a `SlabList`.
  Slab* previous = nullptr;
  Slab* next = nullptr;

 private:
  std::byte* blocks() { return reinterpret_cast<std::byte*>(this + 1); }

  uint32_t bytes_;
  uint32_t capacity_;
  uint32_t taken_ = 0;
  uint32_t resident_ = 0;    // An estimate of how many blocks lie in resident pages.
  uint32_t first_open_ = 0;  // The words of `in_use_` before this index are full.
  std::array<uint64_t, kSlabBytes / kGranule / 64> in_use_{};
};

struct SlabList {
  void push(Slab& slab) {
    slab.previous = nullptr;
    slab.next = std::exchange(first, &slab);
    if (slab.next != nullptr) slab.next->previous = &slab;
  }
  void remove(const Slab& slab) {
    (slab.previous != nullptr ? slab.previous->next : first) = slab.next;
    if (slab.next != nullptr) slab.next->previous = slab.previous;
  }

  Slab* first = nullptr;
};

struct SizeClass {
  SlabList open;  // The slabs that are not full.
  size_t slabs = 0;
};

constinit ForkSafeMutex mutex;
constinit std::array<SizeClass, kMaxBytes / kGranule + 1> classes{};
constinit SlabList spares;
constinit size_t spare_count = 0;

// A huge page is resident as a whole, so only a size class that has already filled a slab gets one.
void* map_slab(bool huge) {
  void* const mapped =
      mmap(nullptr, 2 * kSlabBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const size_t lead = -reinterpret_cast<uintptr_t>(mapped) % kSlabBytes;
  std::byte* const start = static_cast<std::byte*>(mapped) + lead;
  if (lead > 0) munmap(mapped, lead);
  munmap(start + kSlabBytes, kSlabBytes - lead);
  madvise(start, kSlabBytes, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  return start;
}

bool add_slab(SizeClass& size, size_t bytes) {
  void* memory = spares.first;
  if (memory != nullptr) {
    spares.remove(*spares.first);
    --spare_count;
  } else {
    // The process is about to grow, so the sparsely used slabs of all sizes first return their free
    // pages.
    for (const SizeClass& other : classes) {
      for (Slab* slab = other.open.first; slab != nullptr; slab = slab->next) slab->trim();
    }
    memory = map_slab(size.slabs > 0);
    if (memory == nullptr) return false;
  }
  size.open.push(*::new (memory) Slab(bytes));
  ++size.slabs;
  return true;
}

}  // namespace

size_t take(size_t bytes, std::span<void*> blocks) noexcept {
  if (!kUsesSlabs) return (blocks[0] = std::aligned_alloc(kGranule, bytes)) != nullptr ? 1 : 0;
  const std::lock_guard lock(mutex);
  SizeClass& size = classes[bytes / kGranule];
  if (size.open.first == nullptr && !add_slab(size, bytes)) return 0;
  Slab& slab = *size.open.first;
  size_t count = 0;
  while (count < blocks.size() && !slab.is_full()) blocks[count++] = slab.take();
  if (slab.is_full()) size.open.remove(slab);
  // While a graph grows, the blocks after these come next.
  if (size.slabs > 1) prefetch(blocks[count - 1], count * bytes, static_cast<ptrdiff_t>(bytes));
  return count;
}

void give_back(void* block) noexcept {
  if (!kUsesSlabs) return std::free(block);
  const std::lock_guard lock(mutex);
  Slab& slab = Slab::of(block);
  SizeClass& size = classes[slab.block_bytes() / kGranule];
  if (slab.is_full()) size.open.push(slab);
  slab.give_back(block);
  // A size class keeps its last open slab. Otherwise, allocating and freeing one block in a loop
  // would set up a slab each time.
  if (!slab.is_empty() || (slab.previous == nullptr && slab.next == nullptr)) return;
  size.open.remove(slab);
  --size.slabs;
  if (spare_count == kSpareSlabs) {
    munmap(&slab, kSlabBytes);
  } else {
    spares.push(slab);
    ++spare_count;
  }
}

size_t slab_count() {
  const std::lock_guard lock(mutex);
  size_t count = spare_count;
  for (const SizeClass& size : classes) count += size.slabs;
  return count;
}

}  // namespace gs::slabs
