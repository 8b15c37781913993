// Giving any tensor new values, a trainable leaf too. No gradient flows to the source.
#pragma once

#include "runtime/tensor/tensor.h"

namespace gs {

// Copies values of the same shape and dtype into the target's memory.
void set_value(const Tensor& target, const Tensor& source);

// Moves the target to new memory with the source's values, shape and dtype. Views and saved tensors
// keep the old memory. A leaf stays one, with its hooks, and with its `grad` if that still fits.
// Older graphs still give it their gradients, or raise if its shape has changed. It stays on its
// place unless it is given another.
void set_tensor(const Tensor& target, const Tensor& source, std::optional<Place> place = {});

}  // namespace gs
