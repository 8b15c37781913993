// The shape rules of ops that copy, fill, join or split tensors.
#pragma once

#include <vector>

#include "kernels/shapes/common.h"

namespace gs::shapes {

// Like `x`, to whose shape `value` must broadcast. It may be on another place.
Crossing overwritten(const Tensor& x, const Tensor& value);
Meta filled(const Tensor& x, Scalar value);
Meta concatenated(const TensorList& x, int64_t axis);
Meta stacked(const TensorList& x, int64_t axis);
std::vector<Meta> pieces(const Tensor& x, const Ints& num_or_sections, int64_t axis);
std::vector<Meta> unstacked(const Tensor& x, int64_t axis);

}  // namespace gs::shapes
