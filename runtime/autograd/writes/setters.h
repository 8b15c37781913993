// Assigning new values to any tensor, even a trainable leaf. No gradient flows to the source.
#pragma once

#include "runtime/tensor/tensor.h"

namespace gs {

// Copies values of the same shape and dtype into the target's memory.
void set_value(const Tensor& target, const Tensor& source);

// Moves the target to new storage that has the source's values, shape and dtype, on `place` or else
// on the target's own. Views and saved tensors keep the old storage (see views/view.h).
//
// A leaf stays a leaf. It keeps its hooks, and its `grad` if that still fits. Graphs from before
// the move still give it their gradients, or throw if its shape has changed.
void set_tensor(const Tensor& target, const Tensor& source, std::optional<Place> place = {});

}  // namespace gs
