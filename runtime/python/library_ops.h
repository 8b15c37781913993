// The registry ops that the Tensor type itself calls, beyond those that autograd does.
#pragma once

#include "runtime/autograd/engine_ops.h"

namespace gs::ops {

Tensor detach(const Tensor& x);
Tensor stack(const TensorList& x, int64_t axis);
Tensor _index(const Tensor& x, const Ints& items);
Tensor _put_(const Tensor& x, const TensorList& indices, const Tensor& value, const Ints& axes,
             bool in_front, bool adds, bool keeps);
Tensor _reverse_axes(const Tensor& x);
Tensor _take(const Tensor& x, const TensorList& indices, const Ints& axes, bool in_front);

}  // namespace gs::ops
