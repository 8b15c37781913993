// The registry ops that the Tensor type itself calls, beyond those that autograd does.
#pragma once

#include "runtime/core/tensor.h"

namespace gs::ops {

Tensor detach(const Tensor& x);
Tensor _index(const Tensor& x, const Ints& items);
Tensor _reverse_axes(const Tensor& x);

}  // namespace gs::ops
