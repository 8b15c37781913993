// The shape rules that many ops share.
#include "kernels/shapes/common.h"
#include "runtime/base/message.h"

namespace gs::shapes {

Meta same_as(const Tensor& x) { return {x.shape(), x.dtype()}; }

Meta with_dtype(const Tensor& x, DType dtype) { return {x.shape(), dtype}; }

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

Meta created(const Ints& shape, const std::optional<DType>& dtype) {
  checked_numel(shape);
  return {shape, dtype.value_or(default_dtype())};
}

bool has_channels_last(const Array& x) {
  return x.ndim() > 2 && x.shape()[1] > 1 && x.strides()[1] == 1 &&
         x.numel() > x.shape()[0] * x.shape()[1];
}

Dims channels_last_order(size_t rank) {
  Dims order{0};
  for (size_t axis = 2; axis < rank; ++axis) order.push_back(static_cast<int64_t>(axis));
  order.push_back(1);
  return order;
}

Ordered in_layout_of(const Tensor& x, const Meta& result) {
  const bool follows = !x.place().is_cpu() && has_channels_last(x.array());
  return {result, follows ? channels_last_order(result.shape.size()) : Dims()};
}

void check_broadcasts(const Dims& value, const Dims& selection) {
  if (!broadcasts_to(value, selection)) {
    fail<ValueError>("a value of shape {} does not broadcast to shape {}", value, selection);
  }
}

}  // namespace gs::shapes
