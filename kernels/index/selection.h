// Advanced indexing: selecting with integer arrays and masks, by NumPy's rules.
//
// The index arrays broadcast to one shape, and each position of that shape holds an index tuple. A
// mask counts as the positions of its true elements. For `x[:, i, j]`, with `x` of shape [2, 5, 6,
// 7] and `i` and `j` of shape [3], there are 3 tuples and the selection has the shape [2, 3, 7]. A
// slice is what one tuple selects at one position of the axes before it: here, 7 elements.
//
// index_cpu.cpp and index.cu gather and scatter selections, at the offsets that offsets_cpu.cpp and
// offsets.cu compute. labels_cpu.cpp and labels.cu gather and scatter by class label, for the
// losses. basic_index.cpp makes the views for integers and Python slices. The entries are under
// "Indexing with arrays" in ops.yaml, and those for labels under "Softmax and losses".
#pragma once

#include <vector>

#include "kernels/shapes/common.h"
#include "runtime/tensor/array.h"

namespace gs::shapes {

// The shape of a selection, and the axes of `x` that its parts come from.
struct Selection {
  // An integer array indexes one axis, and a mask indexes as many axes as it has. Index i starts at
  // `axes[i]`, or, if `axes` is too short, where the previous index ends. The tuples' shape
  // replaces the axes of the first index, or comes first if `in_front` is set. This reads the
  // masks, to count their true elements.
  Selection(const Geometry& x, const ArrayList& indices, const Ints& axes, bool in_front);

  // Returns the shape of the selection: that of `before`, then `index_shape`, then that of `after`.
  Dims shape() const;

  Geometry before;   // The axes that come before the tuples. It also has the offset of `x`.
  Dims index_shape;  // The shape to which the indices broadcast.
  Geometry after;    // The other axes that are not indexed.
  std::vector<Geometry> addressed;  // For each index, the axes of `x` that it indexes.
  std::vector<Dims> shapes;         // For each index, its shape. That of a mask is [true elements].
};

// Throws RuntimeError unless `agrees`. A kernel uses it to check that it sees the masks that the
// shape rule saw, since another thread may have written to one in between.
void expect_same_masks(bool agrees);

}  // namespace gs::shapes
