#include "runtime/program/assignment.h"

#include "generated/ops_for_runtime.h"
#include "kernels/index/selection.h"
#include "kernels/index/shapes.h"
#include "kernels/view/views.h"
#include "runtime/autograd/nodes/history.h"

namespace gs::program {
namespace {

// Whether a gradient that is summed over a broadcast would be rounded to a narrower dtype first.
bool narrows_gradient(const Tensor& value, DType dtype) {
  return value.dtype() != dtype && is_float(dtype) && should_record(value);
}

// Adapts a value to the target's shape and dtype. As in NumPy, it may have extra leading axes of
// size 1.
Tensor fitted(Tensor value, const Dims& target_shape, DType dtype) {
  while (value.ndim() > target_shape.size() && value.shape()[0] == 1) {
    value = ops::_index(value, {views::kInteger, 0});
  }
  if (narrows_gradient(value, dtype) && value.shape() != target_shape) {
    shapes::check_broadcasts(value.shape(), target_shape);
    value = ops::expand(value, target_shape);
  }
  return value.dtype() == dtype ? value : ops::cast(value, dtype);
}

}  // namespace

void assign(const Tensor& view, Tensor value) {
  ops::copy_(view, fitted(std::move(value), view.shape(), view.dtype()), true);
}

void assign(const Tensor& view, const TensorList& arrays, const Ints& axes, bool in_front,
            Tensor value) {
  // Finding the target's shape means counting the masks' elements, so it is skipped unless needed.
  const bool needs_shape =
      (value.ndim() > 0 && value.shape()[0] == 1) || narrows_gradient(value, view.dtype());
  const Dims target_shape =
      needs_shape ? shapes::taken(view, arrays, axes, in_front).shape : value.shape();
  ops::_put_(view, arrays, fitted(std::move(value), target_shape, view.dtype()), axes, in_front,
             false, false);
}

}  // namespace gs::program
