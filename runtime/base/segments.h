// Large blocks, cut from mappings of the system's memory. Free neighbours merge, so what tensors of
// one size give up serves those of another, and a model needs little more than it holds at once.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace gs {

// Not thread-safe. It keeps what is freed until trim(), and has no destructor to do that.
class Segments {
 public:
  static constexpr size_t kAlignment = 64;
  // Untouched pages cost nothing. A larger block gets a segment of its own size.
  static constexpr size_t kSegmentBytes = size_t{64} << 20;

  // Null if no free block is large enough.
  void* take(size_t bytes) noexcept;
  // Adds a segment from which `bytes` can be taken, unless memory has run out.
  void grow(size_t bytes) noexcept;
  void give_back(void* data) noexcept;

  size_t taken_bytes() const { return taken_; }
  // The free bytes that may still be resident.
  size_t cached_bytes() const { return cached_; }
  // Returns their pages to the system, from the largest block down, until at most `kept` are left.
  // A large block's addresses go back too, and with a `kept` of 0, those of every large block.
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
