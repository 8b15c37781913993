// A padded copy of a convolution's input, in which each tap reads its windows one after another.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "kernels/math/simd/batch.h"
#include "kernels/math/windows.h"
#include "runtime/base/thread_pool.h"

namespace gs::cpu {

// Rows are short, so this is inline. The last piece goes back over the one before it.
template <class T, int64_t Count = Lanes<T>::kCount>
void copy_row(const T* from, int64_t length, T* to) {
  if constexpr (Count > 1) {
    if (length < Count) return copy_row<T, Count / 2>(from, length, to);
  }
  for (int64_t i = 0; i < length - Count; i += Count)
    std::memcpy(to + i, from + i, Count * sizeof(T));
  std::memcpy(to + length - Count, from + length - Count, Count * sizeof(T));
}

// A plane is split by its positions' remainders over the stride, into one part for each remainder
// that a tap has. So whatever the stride, tap t of a window reads `tap_offset(t) + window_offset`,
// and the windows of a row are neighbours. Between two rows lie a few places that are no window.
class Spread {
 public:
  explicit Spread(const math::Windows& windows);

  // Whether the padding and the gaps add little enough. The rest may be used only if they do.
  static bool suits(const math::Windows& windows);

  int64_t plane() const { return plane_; }
  int64_t window_offset(math::Point at) const {
    return (at.deep * axes_[1].extent + at.down) * axes_[2].extent + at.across;
  }
  // For each tap of each of so many planes.
  std::vector<int64_t> tap_offsets(int64_t planes) const;

  void fill(const float* from, int64_t planes, float* to) const;
  void fill(const double* from, int64_t planes, double* to) const;

 private:
  struct Axis {
    int64_t extent;
    std::vector<int64_t> remainders;
  };
  // A row of a part: `length` elements a stride apart, from one place of a plane to another.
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
  int64_t part_ = 1;
  int64_t plane_ = 1;
  std::vector<Row> rows_;
};

// For tasks that are parallel inside too: too few for the pool take it in turn.
template <class Task>
void share_or_take_turns(int64_t count, const Task& task) {
  if (count >= int64_t{2} * get_num_threads()) return parallel_tasks(count, task);
  for (int64_t i = 0; i < count; ++i) task(i);
}

}  // namespace gs::cpu
