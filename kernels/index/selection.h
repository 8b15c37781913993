// Indexing with arrays of integers and with masks, by NumPy's rules.
#pragma once

#include <vector>

#include "kernels/shapes/common.h"
#include "runtime/tensor/array.h"

namespace gs::shapes {

struct Selection {
  // An integer index addresses one axis, and a mask as many as it has. Each starts at its entry of
  // `axes`, or else where the one before it ends. The shape to which the indices broadcast takes
  // the place of the first, or goes `in_front`. This reads the masks, to count what they select.
  Selection(const Geometry& x, const ArrayList& indices, const Ints& axes, bool in_front);

  // The axes before the picks, the picks, and the axes after them.
  Dims shape() const;

  Geometry before;  // It has the offset.
  Dims picks;
  Geometry after;
  std::vector<Geometry> addressed;  // The axes of each index.
  std::vector<Dims> shapes;         // What each index picks, before broadcasting.
};

// For a kernel: inference saw the same masks, unless another thread has written to one since.
void expect_same_masks(bool agrees);

}  // namespace gs::shapes
