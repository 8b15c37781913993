// The padded copy of the input that direct convolution reads in place of im2col's columns.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "kernels/math/simd/batch.h"
#include "kernels/math/windows.h"
#include "runtime/base/thread_pool.h"

namespace gs::cpu {

// Copies a row inline, because rows are too short for a call of memcpy to pay. The last vector
// overlaps the one before it.
template <class T, int64_t Count = Lanes<T>::kCount>
void copy_row(const T* from, int64_t length, T* to) {
  if constexpr (Count > 1) {
    if (length < Count) return copy_row<T, Count / 2>(from, length, to);
  }
  for (int64_t i = 0; i < length - Count; i += Count)
    std::memcpy(to + i, from + i, Count * sizeof(T));
  std::memcpy(to + length - Count, from + length - Count, Count * sizeof(T));
}

// The arrangement of a padded input plane in which each tap reads consecutive windows from
// consecutive addresses, so that the micro-kernel can use vector loads at any stride.
//
// Each axis is split into phases, one for each remainder modulo the stride that a tap has. Take the
// row `a b c d e`, with a padding of 1, 3 taps and a stride of 2:
//
//   padded row    0 a b c d e 0      the windows are (0 a b), (b c d) and (d e 0)
//   stored as     0 b d 0 a c e 0    phase 0 and then phase 1, each of extent 4
//   tap 0 reads   0 b d              from offset 0
//   tap 1 reads           a c e      from offset 4
//   tap 2 reads     b d 0            from offset 1
//
// So tap t of window w lies at `tap_offsets(1)[t] + window_offset(w)`. A row of a phase can be
// longer than a row of windows, which leaves a gap of offsets that belong to no window.
class PaddedInput {
 public:
  explicit PaddedInput(const math::Windows& windows);

  // Whether the padding and the gaps make a phase at most twice as large as the output plane.
  // Construct a PaddedInput only if they do.
  static bool is_worthwhile(const math::Windows& windows);

  // The number of elements in one padded plane, with all of its phases.
  int64_t plane() const { return plane_; }
  int64_t window_offset(math::Point at) const {
    return (at.depth * axes_[1].extent + at.height) * axes_[2].extent + at.width;
  }
  // Returns the offset of each tap in each of `planes` consecutive padded planes.
  std::vector<int64_t> tap_offsets(int64_t planes) const;

  // Copies contiguous input planes into this arrangement.
  void fill(const float* from, int64_t planes, float* to) const;
  void fill(const double* from, int64_t planes, double* to) const;

 private:
  struct Axis {
    int64_t extent;                   // The size of a phase along this axis.
    std::vector<int64_t> remainders;  // One for each phase.
  };
  // One row to copy: `length` elements, a stride apart from offset `from` of the input plane, go to
  // consecutive offsets from `to` on.
  struct Row {
    int64_t from;
    int64_t to;
    int64_t length;
  };

  void list_rows();
  template <class T>
  void fill_any(const T* from, int64_t planes, T* to) const;

  math::Windows windows_;
  std::array<Axis, 3> axes_;
  int64_t phase_size_ = 1;
  int64_t plane_ = 1;
  std::vector<Row> rows_;
};

// Runs tasks that use the thread pool themselves. If there are enough to occupy every thread, they
// run in parallel. Otherwise they run one after another, and each has all the threads.
template <class Task>
void parallel_if_many(int64_t count, const Task& task) {
  if (count >= int64_t{2} * get_num_threads()) return parallel_tasks(count, task);
  for (int64_t i = 0; i < count; ++i) task(i);
}

}  // namespace gs::cpu
