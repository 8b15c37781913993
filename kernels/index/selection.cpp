#include "kernels/index/selection.h"

#include <algorithm>

#include "kernels/shapes/infer.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/interceptor.h"

namespace gs::shapes {
namespace {

void append_axes(Geometry& to, const Geometry& from, size_t first, size_t last) {
  to.shape.append(from.shape.begin() + first, from.shape.begin() + last);
  to.strides.append(from.strides.begin() + first, from.strides.begin() + last);
}

Dims broadcast_picks(const Dims& a, const Dims& b) try {
  return broadcast_shapes(a, b);
} catch (const ValueError&) {
  fail<IndexError>("indices of shapes {} and {} do not broadcast", a, b);
}

Selection select(const Dims& shape, const TensorList& indices, const Ints& axes, bool in_front) {
  checked_numel(shape);
  ArrayList arrays;
  for (const Tensor& index : indices) arrays.push_back(index.array());
  return {Geometry::contiguous(shape), arrays, axes, in_front};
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
    picks = broadcast_picks(picks, shapes.back());
  }
  append_axes(after, x, next, rank);
  checked_numel(shape());
}

Dims Selection::shape() const {
  Dims all = before.shape;
  all.append(picks.begin(), picks.end());
  all.append(after.shape.begin(), after.shape.end());
  return all;
}

void expect_same_masks(bool agrees) {
  if (!agrees) fail<RuntimeError>("a mask was written to while it was being used as an index");
}

void check_broadcasts(const Dims& value, const Dims& selection) {
  if (!broadcasts_to(value, selection)) {
    fail<ValueError>("a value of shape {} does not broadcast to shape {}", value, selection);
  }
}

Meta taken(const Tensor& x, const TensorList& indices, const Ints& axes, bool in_front) {
  return {select(x.shape(), indices, axes, in_front).shape(), x.dtype()};
}

Update put(const Tensor& x, const TensorList& indices, const Tensor& value, const Ints& axes,
           bool in_front, bool adds) {
  if (adds && kind_of(value.dtype()) > kind_of(x.dtype())) {
    fail<TypeError>("cannot add values of {} to a tensor of {}", value.dtype(), x.dtype());
  }
  const Dims shape = taken(x, indices, axes, in_front).shape;
  check_broadcasts(value.shape(), shape);
  return {same_as(x), numel_of(shape) > 0};
}

Meta scatter_add(const Tensor& values, const TensorList& indices, const Ints& shape,
                 const Ints& axes, bool in_front) {
  check_broadcasts(values.shape(), select(shape, indices, axes, in_front).shape());
  return {shape, values.dtype()};
}

Meta per_pick(const TensorList& indices, const Ints& shape, const Ints& axes, bool in_front) {
  const Selection selection = select(shape, indices, axes, in_front);
  Meta meta{selection.picks, DType::Bool};
  for (size_t i = 0; i < selection.after.shape.size(); ++i) meta.shape.push_back(1);
  return meta;
}

}  // namespace gs::shapes
