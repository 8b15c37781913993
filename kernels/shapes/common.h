// The shape rules that many ops share. A shape rule is a function that an entry's `infer` key
// calls. It checks the arguments and gives the result's shape and dtype. Unless its comment says
// otherwise, it reads no element, so one rule serves all devices. The others are in each subject's
// shapes.h.
#pragma once

#include <optional>

#include "runtime/tensor/tensor.h"

namespace gs::shapes {

Meta same_as(const Tensor& x);
Meta with_dtype(const Tensor& x, DType dtype);
// Like `x`, after checking the axes.
Meta along(const Tensor& x, const std::optional<Ints>& axis);
// Like `x`, which `other` must match.
Meta pair_along(const Tensor& x, const Tensor& other, const std::optional<Ints>& axis);
// With no dtype, the default float.
Meta created(const Ints& shape, const std::optional<DType>& dtype);

// Throws ValueError unless a value of this shape can be written to a selection of that one.
void check_broadcasts(const Dims& value, const Dims& selection);

}  // namespace gs::shapes
