// The shape rules of ops that make a tensor from numbers alone.
#pragma once

#include <optional>

#include "kernels/shapes/common.h"

namespace gs::shapes {

// Checks that the dtype can hold `value`, and gives `shape`. The dtype defaults to bool for a bool
// value, and otherwise to the default float dtype.
Meta created_full(const Ints& shape, Scalar value, const std::optional<DType>& dtype);
// Gives the vector of `arange(start, end, step)`. It checks that `step` is not zero and that the
// dtype can hold the first and last values. The dtype defaults to int64 if no argument is a float,
// and otherwise to the default float dtype.
Meta range(Scalar start, Scalar end, Scalar step, const std::optional<DType>& dtype);
// Gives the int64 vector of `arange(end)`. It reads the one element of `end`, and so waits for a
// GPU.
Meta range_to(const Tensor& end);
// Gives an int64 vector with `counts[i]` elements for each of `size` items. A single count applies
// to every item. It checks that no count is negative.
Meta repetitions(const Ints& counts, int64_t size);

}  // namespace gs::shapes
