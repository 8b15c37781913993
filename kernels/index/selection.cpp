// Works out and checks the shape of a selection.
#include "kernels/index/selection.h"

#include <algorithm>

#include "runtime/base/message.h"
#include "runtime/dispatch/interceptor.h"

namespace gs::shapes {
namespace {

void append_axes(Geometry& to, const Geometry& from, size_t first, size_t last) {
  to.shape.append(from.shape.begin() + first, from.shape.begin() + last);
  to.strides.append(from.strides.begin() + first, from.strides.begin() + last);
}

Dims broadcast_indices(const Dims& a, const Dims& b) try {
  return broadcast_shapes(a, b);
} catch (const ValueError&) {
  fail<IndexError>("indices of shapes {} and {} do not broadcast", a, b);
}

}  // namespace

Selection::Selection(const Geometry& x, const ArrayList& indices, const Ints& axes, bool in_front) {
  if (indices.empty()) fail<ValueError>("needs at least one index");
  const size_t rank = x.shape.size();
  before.offset = x.offset;
  size_t next = 0;
  for (size_t i = 0; i < indices.size(); ++i) {
    const Array& index = indices[i];
    const bool is_mask = index.dtype() == DType::Bool;
    const size_t width = is_mask ? index.ndim() : 1;
    size_t first = next;
    if (i < axes.size()) {  // A 0-d mask may also stand after the last axis.
      first = width == 0 && axes[i] == std::ssize(x.shape) ? rank : normalize_axis(axes[i], rank);
    }
    if (first < next) fail<ValueError>("the axes {} of the indices are out of order", axes);
    if (first + width > rank) fail<IndexError>("there are too many indices for shape {}", x.shape);
    append_axes(i == 0 && !in_front ? before : after, x, next, first);
    next = first + width;
    append_axes(addressed.emplace_back(), x, first, next);
    if (is_mask && index.shape() != addressed.back().shape) {
      fail<IndexError>("a mask of shape {} does not fit axes of sizes {}", index.shape(),
                       addressed.back().shape);
    }
    if (is_mask) report_shape_from_values();
    shapes.push_back(is_mask ? Dims{backend(index.place().kind).count_set(index)} : index.shape());
    index_shape = broadcast_indices(index_shape, shapes.back());
  }
  append_axes(after, x, next, rank);
  checked_numel(shape());
}

Dims Selection::shape() const {
  Dims all = before.shape;
  all.append(index_shape.begin(), index_shape.end());
  all.append(after.shape.begin(), after.shape.end());
  return all;
}

void expect_same_masks(bool agrees) {
  if (!agrees) fail<RuntimeError>("a mask was written to while it was being used as an index");
}

}  // namespace gs::shapes
