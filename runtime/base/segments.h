// The allocator for large blocks, which it cuts from mapped segments. Adjacent free blocks merge,
// so memory that tensors of one size free can serve those of another, and a model needs little more
// than its peak use.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace gs {

// A segregated free-list allocator. It is not thread-safe. It keeps freed memory until `trim`, and
// its destructor does not trim.
class Segments {
 public:
  static constexpr size_t kAlignment = 64;
  // The usual size of a segment, whose untouched pages cost nothing. A larger block gets a segment
  // of its own size.
  static constexpr size_t kSegmentBytes = size_t{64} << 20;

  // Allocates from the free blocks, or returns null if none is large enough.
  void* take(size_t bytes) noexcept;
  // Adds a segment from which `bytes` can be taken, unless memory has run out.
  void grow(size_t bytes) noexcept;
  void give_back(void* data) noexcept;

  size_t taken_bytes() const { return taken_; }
  // The free bytes that may still be resident.
  size_t cached_bytes() const { return cached_; }
  // Returns free pages to the system, largest block first, until at most `kept` bytes are cached.
  // Large blocks are unmapped too. A `kept` of 0 visits every block, even one with no resident
  // pages.
  void trim(size_t kept) noexcept;

 private:
  struct Block;
  static constexpr size_t kStepsPerDoubling = 8;
  static constexpr size_t kClasses = 64 * kStepsPerDoubling;

  static size_t class_of(size_t bytes);
  Block* find(size_t bytes) const;
  void list(Block* block);
  void unlist(Block* block);
  bool unmap(Block* block);
  void discard(Block* block);

  // The free blocks by size, and a bit for each list that has any.
  std::array<Block*, kClasses> lists_{};
  std::array<uint64_t, kClasses / 64> filled_{};
  size_t taken_ = 0;
  size_t cached_ = 0;
  size_t segments_ = 0;
};

}  // namespace gs
