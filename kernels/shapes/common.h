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

// Whether an array of [batch, channels, positions...] has its channels side by side in memory, and
// not its positions.
bool has_channels_last(const Array& x);
// Returns the memory order of such an array with this many axes.
Dims channels_last_order(size_t rank);
// Gives a result of [batch, channels, positions...] its channels last if `x` has them so and is on
// a GPU, where that layout suits the tensor cores. Otherwise the result is contiguous.
Ordered in_layout_of(const Tensor& x, const Meta& result);

// Throws ValueError unless the shape `value` broadcasts to the shape `selection` that it is written
// to.
void check_broadcasts(const Dims& value, const Dims& selection);

}  // namespace gs::shapes
