// The functions that the `view` key of an entry may call. The library's own entries are under
// "Views" in ops.yaml. `index` and `sliced` are defined in kernels/index/basic_index.cpp.
//
// Each function checks its arguments, and maps the geometry (shape, strides and offset) of the
// input to that of the view. It returns nullopt if no strides can express the view, and the op then
// views a contiguous copy. So it must not return nullopt for a contiguous input.
#pragma once

#include <optional>

#include "runtime/tensor/shape.h"

namespace gs::views {

// Gives the same geometry.
Geometry identity(const Geometry& x);
// Gives the same elements in another shape. One size may be -1, which is inferred. A 0 stands for
// the input's size on that axis, unless the input is empty and there is no -1.
std::optional<Geometry> reshape(const Geometry& x, const Ints& shape);
// Merges the axes from `start_axis` to `stop_axis`, inclusive. A 0-d input gets the shape [1].
std::optional<Geometry> flatten(const Geometry& x, int64_t start_axis, int64_t stop_axis);
// Gives `x` if it is contiguous, and otherwise asks for a copy.
std::optional<Geometry> contiguous(const Geometry& x);
// Permutes the axes: axis i of the view is axis `perm[i]` of `x`. `perm` must list each axis once.
Geometry transpose(const Geometry& x, const Ints& perm);
// Reverses the order of the axes.
Geometry reverse_axes(const Geometry& x);
// Moves each axis `source[i]` to `destination[i]`, and keeps the others in their order.
Geometry move_axes(const Geometry& x, const Ints& source, const Ints& destination);
// Broadcasts to `shape` with strides of zero. A size of -1 keeps the size that the axis has.
Geometry expand(const Geometry& x, const Ints& shape);
// Removes those of the given axes, by default all, whose size is 1.
Geometry squeeze(const Geometry& x, const std::optional<Ints>& axis);
// Inserts axes of size 1. Their numbers refer to the view.
Geometry unsqueeze(const Geometry& x, const Ints& axis);
// Reverses the elements along the given axes, with negative strides.
Geometry flip(const Geometry& x, const Ints& axis);
// Removes two distinct axes, and appends their diagonal as the last axis, like `numpy.diagonal`.
Geometry diagonal(const Geometry& x, int64_t offset, int64_t axis1, int64_t axis2);
// Broadcasts the result of a reduction over `axis` back to `shape`, the shape of its input. The
// result may have kept or dropped the reduced axes.
Geometry expand_reduced(const Geometry& x, const Ints& shape, const std::optional<Ints>& axis);
// Gives arbitrary strides within a contiguous `x`, and checks that they stay inside it. The caller
// must ensure that only a stride of zero makes two elements overlap.
std::optional<Geometry> strided(const Geometry& x, const Ints& shape, const Ints& strides,
                                int64_t offset);

// A basic index is encoded as a flat list of tags, each followed by its numbers. For example,
// `x[2, None, 1:5]` has the items {kInteger, 2, kNewAxis, kSlice, 1, 5, 1}.
enum IndexTag : int64_t {
  kInteger = 0,  // The index follows.
  kSlice = 1,    // Start, stop and step follow. An open end is INT64_MIN or INT64_MAX.
  kNewAxis = 2,
  kEllipsis = 3,
};
// Applies an encoded basic index by NumPy's rules. It throws IndexError if one is out of range.
Geometry index(const Geometry& x, const Ints& items);
// Applies the Python slice `starts[i]:ends[i]:steps[i]` to each axis `axes[i]`.
Geometry sliced(const Geometry& x, const Ints& axes, const Ints& starts, const Ints& ends,
                const Ints& steps);

}  // namespace gs::views
