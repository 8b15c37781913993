// Tests whether converting a tensor to plain values would silently cut off a gradient.
#pragma once

#include "runtime/tensor/tensor.h"

namespace gs::python {

// Whether a gradient could flow from this tensor to a leaf. It cannot once a backward pass has
// freed every path to one, so a loss may be converted for logging after `backward`.
bool has_gradient_to_lose(const Tensor& tensor);

}  // namespace gs::python
