// The assignment `x[index] = value`. Which ops it needs depends on the shapes, so a program stores
// it as one instruction.
#pragma once

#include "runtime/tensor/tensor.h"

namespace gs::program {

// Writes to all of a view.
void assign(const Tensor& view, Tensor value);
// Writes to the elements that index arrays select from a view. `arrays`, `axes` and `in_front` mean
// what they do for the op `_take`.
void assign(const Tensor& view, const TensorList& arrays, const Ints& axes, bool in_front,
            Tensor value);

}  // namespace gs::program
