// `x[index] = value`. The ops that it takes depend on the shapes, so a program has it as one step.
#pragma once

#include "runtime/tensor/tensor.h"

namespace gs::program {

// Writes to all of a view.
void assign(const Tensor& view, Tensor value);
// Writes to what the arrays pick from a view. They, `axes` and `in_front` are as for `_take`.
void assign(const Tensor& view, const TensorList& arrays, const Ints& axes, bool in_front,
            Tensor value);

}  // namespace gs::program
