// The shape rules that many ops share. The others are in each subject's shapes.h.
//
// A shape rule is a function that the `infer` key of an entry calls. It checks the arguments, and
// returns the shape and dtype of the result. Unless its comment says otherwise it reads no element,
// so one rule serves every device.
#pragma once

#include <optional>

#include "runtime/tensor/tensor.h"

namespace gs::shapes {

// Gives the shape and dtype of `x`.
Meta same_as(const Tensor& x);
// Gives the shape of `x`, with another dtype.
Meta with_dtype(const Tensor& x, DType dtype);
// Checks that the axes exist in `x`, and gives its shape and dtype.
Meta along(const Tensor& x, const std::optional<Ints>& axis);
// Does the same as `along`, and also checks that `other` has the shape of `x`.
Meta pair_along(const Tensor& x, const Tensor& other, const std::optional<Ints>& axis);
// Checks that `shape` is a valid shape, and gives it with `dtype`, or else the default float dtype.
Meta created(const Ints& shape, const std::optional<DType>& dtype);

// Throws ValueError unless the shape `value` broadcasts to the shape `selection` that it is written
// to.
void check_broadcasts(const Dims& value, const Dims& selection);

}  // namespace gs::shapes
