#include "runtime/base/segments.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <new>
#include <utility>

namespace gs {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
// The first segment starts with this many bytes of small pages, so that a process which needs
// little memory does not pay for a huge page.
constexpr size_t kSmallPagedBytes = 4 * kHugePage;
constexpr size_t kLargestRequest = size_t{1} << 56;
// A shorter remainder stays with its block, since nothing would ask for it.
constexpr size_t kSmallestRemainder = 4096;
// A free block stays mapped if it is smaller than this, or if unmapping it would exceed this many
// segments. Linux allows a process about 65,000 mappings.
constexpr size_t kSmallestUnmapped = size_t{256} << 10;
constexpr size_t kMostSegments = 16384;

size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

std::byte* page_start(std::byte* address) {
  static const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return address - reinterpret_cast<uintptr_t>(address) % page;
}

std::byte* page_end(std::byte* address) { return page_start(address + sysconf(_SC_PAGESIZE) - 1); }

// Blocks are whole kibibytes, to avoid 4K aliasing. If a loop's output lies a cache line or two
// past its input, modulo the page size, the processor takes the loads to depend on the stores, and
// the loop is up to three times as slow.
size_t block_size(size_t bytes) { return round_up(Segments::kAlignment + bytes, 1024); }

}  // namespace

// The header that precedes a block's data. A segment ends with a sentinel header of zero bytes,
// which is never free.
struct alignas(Segments::kAlignment) Segments::Block {
  size_t bytes;  // The size includes this header.
  Block* before;
  // In a free block, the number of trailing bytes that have no pages.
  size_t untouched = 0;
  bool is_free = false;
  Block* previous_listed = nullptr;
  Block* next_listed = nullptr;

  std::byte* start() { return reinterpret_cast<std::byte*>(this); }
  Block* after() { return reinterpret_cast<Block*>(start() + bytes); }

  void absorb_next() {
    untouched = after()->untouched;
    bytes += after()->bytes;
    after()->before = this;
  }
};

size_t Segments::class_of(size_t bytes) {
  const size_t shift = std::bit_width(bytes / kStepsPerDoubling) - 1;
  return (shift - 1) * kStepsPerDoubling + (bytes >> shift);
}

void Segments::list(Block* block) {
  const size_t index = class_of(block->bytes);
  block->is_free = true;
  block->previous_listed = nullptr;
  block->next_listed = std::exchange(lists_[index], block);
  if (block->next_listed != nullptr) block->next_listed->previous_listed = block;
  filled_[index / 64] |= uint64_t{1} << (index % 64);
  cached_ += block->bytes - block->untouched;
}

void Segments::unlist(Block* block) {
  const size_t index = class_of(block->bytes);
  block->is_free = false;
  Block* const previous = block->previous_listed;
  (previous != nullptr ? previous->next_listed : lists_[index]) = block->next_listed;
  if (block->next_listed != nullptr) block->next_listed->previous_listed = previous;
  if (lists_[index] == nullptr) filled_[index / 64] &= ~(uint64_t{1} << (index % 64));
  cached_ -= block->bytes - block->untouched;
}

// This tries a few blocks of the request's own size class, and then takes one from the next class
// that has any.
Segments::Block* Segments::find(size_t bytes) const {
  const size_t own = class_of(bytes);
  Block* block = lists_[own];
  for (int tries = 0; block != nullptr && tries < 8; ++tries, block = block->next_listed) {
    if (block->bytes >= bytes) return block;
  }
  for (size_t index = own + 1; index < kClasses; index = round_up(index + 1, 64)) {
    const uint64_t bits = filled_[index / 64] >> (index % 64);
    if (bits != 0) return lists_[index + std::countr_zero(bits)];
  }
  return nullptr;
}

void Segments::grow(size_t bytes) noexcept {
  if (bytes > kLargestRequest) return;
  const size_t least = round_up(block_size(bytes) + sizeof(Block), kHugePage);
  for (const size_t length : {std::max(least, kSegmentBytes), least}) {
    void* const start =
        mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) continue;
    const size_t usable = length - sizeof(Block);
    auto* const block = ::new (start) Block{usable, nullptr, usable};
    ::new (block->after()) Block{0, block};
    // Huge pages are requested only after the headers are written, so that those take small pages.
    const size_t skipped = segments_++ == 0 ? std::min(length, kSmallPagedBytes) : 0;
    madvise(block->start() + skipped, length - skipped, MADV_HUGEPAGE);
    return list(block);
  }
}

void* Segments::take(size_t bytes) noexcept {
  if (bytes > kLargestRequest) return nullptr;
  bytes = block_size(bytes);
  Block* const block = find(bytes);
  if (block == nullptr) return nullptr;
  unlist(block);
  if (const size_t rest = block->bytes - bytes; rest >= kSmallestRemainder) {
    block->bytes = bytes;
    auto* remainder = ::new (block->after()) Block{rest, block, std::min(rest, block->untouched)};
    remainder->after()->before = remainder;
    list(remainder);
  }
  taken_ += block->bytes;
  return block + 1;
}

void Segments::give_back(void* data) noexcept {
  Block* block = static_cast<Block*>(data) - 1;
  taken_ -= block->bytes;
  block->untouched = 0;
  if (block->after()->is_free) {
    unlist(block->after());
    block->absorb_next();
  }
  if (block->before != nullptr && block->before->is_free) {
    block = block->before;
    unlist(block);
    block->absorb_next();
  }
  list(block);
}

// Unmaps a free block. The parts before and after it become separate segments. Otherwise one small
// tensor would keep all of a large segment mapped.
bool Segments::unmap(Block* block) {
  Block* const before = block->before;
  Block* const after = block->after();
  const bool is_last = after->bytes == 0;
  if (before != nullptr || !is_last) {
    const bool splits = before != nullptr && !is_last;
    if (block->bytes < kSmallestUnmapped || (splits && segments_ >= kMostSegments)) return false;
  }
  std::byte* const first =
      before == nullptr ? page_start(block->start()) : page_end(block->start() + sizeof(Block));
  std::byte* const end =
      is_last ? page_end(after->start() + sizeof(Block)) : page_start(after->start());
  unlist(block);
  if (munmap(first, end - first) != 0) {
    list(block);
    return false;
  }
  --segments_;
  if (before != nullptr) {
    ::new (block) Block{0, before};
    ++segments_;
  }
  if (!is_last) {
    after->before = nullptr;
    ++segments_;
  }
  return true;
}

void Segments::discard(Block* block) {
  if (unmap(block) || block->untouched == block->bytes) return;
  std::byte* const first = page_end(block->start() + sizeof(Block));
  std::byte* const end = page_start(block->after()->start());
  if (first < end) madvise(first, end - first, MADV_DONTNEED);
  cached_ -= block->bytes - block->untouched;
  block->untouched = block->bytes;
}

void Segments::trim(size_t kept) noexcept {
  for (size_t index = kClasses; index-- > 0;) {
    for (Block* next = lists_[index]; next != nullptr && (cached_ > kept || kept == 0);) {
      discard(std::exchange(next, next->next_listed));
    }
  }
}

}  // namespace gs
