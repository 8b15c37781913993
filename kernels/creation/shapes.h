// The shape rules of ops that make a tensor from numbers alone.
#pragma once

#include <optional>

#include "kernels/shapes/common.h"

namespace gs::shapes {

Meta created_full(const Ints& shape, Scalar value, const std::optional<DType>& dtype);
Meta range(Scalar start, Scalar end, Scalar step, const std::optional<DType>& dtype);
// The int64 below the one value of `end`, which this reads.
Meta range_to(const Tensor& end);
// An int64 for each time that one of `size` items is repeated. One count serves all items.
Meta repetitions(const Ints& counts, int64_t size);

}  // namespace gs::shapes
