// The shape rules of ops that index with arrays, masks or class labels.
#include "kernels/index/shapes.h"
#include "kernels/index/selection.h"
#include "runtime/base/message.h"

namespace gs::shapes {
namespace {

Selection select(const Dims& shape, const TensorList& indices, const Ints& axes, bool in_front) {
  checked_numel(shape);
  ArrayList arrays;
  for (const Tensor& index : indices) arrays.push_back(index.array());
  return {Geometry::contiguous(shape), arrays, axes, in_front};
}

void check_labels(const Dims& shape, const Tensor& label, int64_t axis) {
  if (shape.empty()) fail<ValueError>("the input needs an axis of classes, but is 0-d");
  Dims expected = shape;
  expected[normalize_axis(axis, shape.size())] = 1;
  if (label.shape() != expected) {
    // The losses insert the axis into their labels, so this shape may not be the caller's.
    fail<ValueError>(
        "the labels do not fit an input of shape {} with classes on axis {}: they need its shape "
        "without that axis, or with size 1 there",
        shape, axis);
  }
}

}  // namespace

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

Meta gathered_sum(const Tensor& x, const Tensor& weight, const Tensor& sources,
                  const Tensor& destinations, int64_t rows) {
  if (x.ndim() != 2 || sources.ndim() != 1 || destinations.shape() != sources.shape() ||
      (weight.defined() && weight.shape() != sources.shape())) {
    fail<ValueError>("needs a matrix of nodes, and vectors of one length for the edges");
  }
  const Dims shape{rows, x.shape()[1]};
  checked_numel(shape);
  return {shape, weight.defined() ? promote_types(x.dtype(), weight.dtype()) : x.dtype()};
}

Meta per_pick(const TensorList& indices, const Ints& shape, const Ints& axes, bool in_front) {
  const Selection selection = select(shape, indices, axes, in_front);
  Meta meta{selection.index_shape, DType::Bool};
  for (size_t i = 0; i < selection.after.shape.size(); ++i) meta.shape.push_back(1);
  return meta;
}

Meta picked(const Tensor& x, const Tensor& label, int64_t axis) {
  check_labels(x.shape(), label, axis);
  return {label.shape(), x.dtype()};
}

Meta placed(const Tensor& values, const Tensor& label, const Ints& shape, int64_t axis) {
  check_labels(shape, label, axis);
  pair_along(values, label, axis);
  return created(shape, values.dtype());
}

Meta label_mask(const Tensor& label, const Ints& shape, int64_t axis) {
  check_labels(shape, label, axis);
  return {label.shape(), DType::Bool};
}

}  // namespace gs::shapes
