// Shape inference for ops that work along axes or contract them.
#include "kernels/shapes/infer.h"
#include "runtime/base/message.h"

namespace gs::shapes {
namespace {

void check_labels(const Dims& shape, const Tensor& label, int64_t axis) {
  if (shape.empty()) fail<ValueError>("the input needs an axis of classes, but is 0-d");
  Dims expected = shape;
  expected[normalize_axis(axis, shape.size())] = 1;
  if (label.shape() != expected) {
    fail<ValueError>("labels of shape {} do not fit an input of shape {} with classes on axis {}",
                     label.shape(), shape, axis);
  }
}

}  // namespace

Meta along(const Tensor& x, const std::optional<Ints>& axis) {
  normalize_axes(axis, x.ndim());
  return same_as(x);
}

Meta pair_along(const Tensor& x, const Tensor& other, const std::optional<Ints>& axis) {
  if (x.shape() != other.shape()) {
    fail<ValueError>("shapes {} and {} differ", x.shape(), other.shape());
  }
  return along(x, axis);
}

Meta reduced(const Tensor& x, const std::optional<Ints>& axis, bool keepdim) {
  const AxisSet axes = normalize_axes(axis, x.ndim());
  Meta meta{{}, x.dtype()};
  for (size_t i = 0; i < x.ndim(); ++i) {
    if (!axes[i] || keepdim) meta.shape.push_back(axes[i] ? 1 : x.shape()[i]);
  }
  return meta;
}

Meta accumulated(const Tensor& x, const std::optional<Ints>& axis, bool keepdim) {
  Meta meta = reduced(x, axis, keepdim);
  if (!is_float(meta.dtype)) meta.dtype = DType::Int64;
  return meta;
}

Meta extremum(const Tensor& x, const std::optional<Ints>& axis, bool keepdim) {
  const AxisSet axes = normalize_axes(axis, x.ndim());
  for (size_t i = 0; i < x.ndim(); ++i) {
    if (axes[i] && x.shape()[i] == 0) {
      fail<ValueError>("axis {} of shape {} is empty, so it has no extreme value", i, x.shape());
    }
  }
  return reduced(x, axis, keepdim);
}

Meta extremum_index(const Tensor& x, const std::optional<int64_t>& axis, bool keepdim,
                    DType dtype) {
  if (dtype != DType::Int32 && dtype != DType::Int64) {
    fail<TypeError>("'dtype' must be int32 or int64, got {}", dtype);
  }
  Meta meta = extremum(x, axis ? std::optional<Ints>(*axis) : std::nullopt, keepdim);
  if (dtype == DType::Int32 && x.numel() > 0 && x.numel() / numel_of(meta.shape) > INT32_MAX) {
    fail<ValueError>("the indices of shape {} do not fit in int32", x.shape());
  }
  meta.dtype = dtype;
  return meta;
}

Meta summed_to(const Tensor& x, const Ints& shape) {
  if (!broadcasts_to(shape, x.shape())) {
    fail<ValueError>("shape {} does not broadcast to {}", shape, x.shape());
  }
  return {shape, x.dtype()};
}

Meta matrix_product(const Tensor& x, const Tensor& y, const Tensor& bias, bool transpose_x,
                    bool transpose_y) {
  if (x.ndim() < 2 || y.ndim() < 2) {
    fail<ValueError>("needs matrices, got shapes {} and {}", x.shape(), y.shape());
  }
  const int64_t* const x_matrix = x.shape().end() - 2;
  const int64_t* const y_matrix = y.shape().end() - 2;
  const int64_t x_inner = x_matrix[transpose_x ? 0 : 1];
  const int64_t y_inner = y_matrix[transpose_y ? 1 : 0];
  if (x_inner != y_inner) {
    fail<ValueError>("cannot multiply shapes {}{} and {}{}: the inner sizes are {} and {}",
                     x.shape(), transpose_x ? " (transposed)" : "", y.shape(),
                     transpose_y ? " (transposed)" : "", x_inner, y_inner);
  }
  Meta meta{broadcast_shapes({x.shape().begin(), x_matrix}, {y.shape().begin(), y_matrix}),
            promote_types(x.dtype(), y.dtype())};
  meta.shape.push_back(x_matrix[transpose_x ? 1 : 0]);
  meta.shape.push_back(y_matrix[transpose_y ? 0 : 1]);
  if (bias.defined()) {
    if (!broadcasts_to(bias.shape(), meta.shape)) {
      fail<ValueError>("a bias of shape {} does not fit a product of shape {}", bias.shape(),
                       meta.shape);
    }
    meta.dtype = promote_types(meta.dtype, bias.dtype());
  }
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

}  // namespace gs::shapes
