// The registry ops that the Tensor type itself calls, beyond those that autograd does.
#pragma once

#include "runtime/dispatch/engine_ops.h"
#include "runtime/program/assignment.h"

namespace gs::ops {

Tensor detach(const Tensor& x);
Tensor reshape(const Tensor& x, const Ints& shape);
Tensor stack(const TensorList& x, int64_t axis);
Tensor _reverse_axes(const Tensor& x);
Tensor _take(const Tensor& x, const TensorList& indices, const Ints& axes, bool in_front);

}  // namespace gs::ops
