// Finds on the CPU where each element of a selection lies. selection.h explains tuples and slices.
#pragma once

#include <array>
#include <vector>

#include "kernels/devices/cpu/strided_access.h"
#include "kernels/index/selection.h"

namespace gs::cpu {

using Offsets = std::vector<int64_t>;

// The tuples' offsets are computed a block at a time, and each index is checked as it is used.
class SelectionOffsets {
 public:
  SelectionOffsets(const Geometry& x, const ArrayList& indices, const Ints& axes, bool in_front);

  // Throws IndexError if any index is out of range. A write calls this before it changes anything.
  void check() const;
  // Computes all tuples' offsets once, for a caller that will need them several times.
  void hold_offsets();

  const Dims& shape() const { return shape_; }
  int64_t tuples() const { return tuples_; }
  // Slices are numbered in the order of the selection.
  int64_t slices() const { return std::ssize(before_) * tuples(); }
  int64_t slice_size() const { return std::ssize(runs_) * length_; }

  // Calls `visit(offset, position, length, stride)` for each evenly strided run of the slices in
  // [begin, end), in order. `offset` and `stride` refer to `storage`, and `position` to the
  // selection.
  template <class T, class Visit>
  [[gnu::flatten]] void for_runs(const T* storage, int64_t begin, int64_t end, Visit visit) const {
    constexpr int64_t kAhead = 8;
    const int64_t length = length_;
    const int64_t stride = stride_;
    const int64_t size = slice_size();
    const int64_t fetched = stride == 1 ? std::min<int64_t>(length, 256 / sizeof(T)) : 1;
    std::array<int64_t, kBlock> buffer;
    for (int64_t slice = begin, count = 0; slice < end; slice += count) {
      const int64_t base = before_[slice / tuples()];
      count = std::min({end - slice, tuples() - slice % tuples(), kBlock});
      const int64_t* const tuple = offsets(slice % tuples(), count, buffer.data());
      if (size == 1) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; ++i) visit(base + tuple[i], slice + i, 1, 1);
        continue;
      }
      for (int64_t i = 0; i < count; ++i) {
        const T* const next = storage + base + tuple[std::min(i + kAhead, count - 1)] + runs_[0];
        for (int64_t at = 0; at < fetched; at += 64 / sizeof(T)) __builtin_prefetch(next + at);
        int64_t position = (slice + i) * size;
        for (const int64_t run : runs_) {
          visit(base + tuple[i] + run, std::exchange(position, position + length), length, stride);
        }
      }
    }
  }

  int64_t offset_of(int64_t tuple) const {
    int64_t offset = 0;
    return *offsets(tuple, 1, &offset);
  }
  // Returns, for each tuple, the last tuple that has the same offset. The offsets must be held.
  Array last_duplicates() const;
  // Finds the offsets that thousands of tuples share, from a sample of the tuples. It returns one
  // tuple for each, sorted by offset. The sample is jittered, so that periodic indices cannot hide
  // one.
  Offsets frequent_tuples() const;

 private:
  static constexpr int64_t kBlock = 512;

  // One index array, as int64. That of a mask holds its offsets themselves, and has no `size`.
  struct Part {
    Array indices;
    std::optional<int64_t> size;
    int64_t stride;
  };

  // Returns the offsets of `count` tuples, which it may compute in `buffer`.
  const int64_t* offsets(int64_t first, int64_t count, int64_t* buffer) const;
  void find_runs();

  shapes::Selection selection_;
  Dims shape_;
  std::vector<Part> parts_;
  std::vector<StridedAccessor> readers_;  // Each broadcasts its part to the tuples.
  int64_t tuples_ = 0;
  Array held_;
  Offsets before_;  // The offset of each position along the axes before the tuples.
  Offsets runs_;    // The offsets of a slice's runs. Each has `length_` elements, `stride_` apart.
  int64_t length_ = 1;
  int64_t stride_ = 1;
};

}  // namespace gs::cpu
