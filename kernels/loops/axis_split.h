// Presents an array to a kernel that works along some axes as contiguous [outer, length, inner]
// data.
#pragma once

#include "runtime/tensor/copy.h"

namespace gs {

// Splits a shape into the chosen axes (`length`), those before them (`outer`) and those after them
// (`inner`). For the shape [2, 3, 4, 5], the axes {1, 2} give [2, 12, 5]. The axes {0, 2} are not
// adjacent, so they are moved to the end, which gives [15, 8, 1] and costs a copy.
class AxisSplit {
 public:
  // With `rows`, the chosen axes are always moved to the end, so that inner() is 1.
  AxisSplit(const Dims& shape, AxisSet axes, bool rows);

  int64_t outer() const { return outer_; }
  int64_t length() const { return length_; }
  int64_t inner() const { return inner_; }

  // These give an array of the full shape in that form. They copy only if they must.
  Array input(const Array& array, DType dtype) const { return dense(arranged(array), dtype); }
  Staged output(const Array& array, DType dtype) const { return {arranged(array), dtype}; }

 private:
  Array arranged(const Array& array) const;

  Ints order_;  // The permutation of the axes, or empty if none moves.
  int64_t outer_ = 1;
  int64_t length_ = 1;
  int64_t inner_ = 1;
};

// Returns the axes that `shape` lacks or has with size 1, when it is broadcast to `rank` axes.
AxisSet broadcast_axes(const Dims& shape, size_t rank);

}  // namespace gs
