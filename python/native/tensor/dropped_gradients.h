// Finds the conversions that would drop a gradient which the program never asked to drop.
#pragma once

#include "runtime/tensor/tensor.h"

namespace gs::python {

// Whether a gradient could pass through an op on this tensor and reach a leaf. It cannot once a
// backward pass has freed every way there, so a loss that is only logged has none to lose.
bool has_gradient_to_lose(const Tensor& tensor);

}  // namespace gs::python
