// The shape rules of ops that copy, fill, join or split tensors.
#pragma once

#include <vector>

#include "kernels/shapes/common.h"

namespace gs::shapes {

// Checks that `value` broadcasts to `x`, and gives the shape, dtype and place of `x`. `value` may
// be on another place.
Crossing overwritten(const Tensor& x, const Tensor& value);
// Gives the shape of `x` and the order of its axes in memory, with another dtype.
Ordered converted(const Tensor& x, DType dtype);
// Checks that the dtype of `x` can hold `value`, and gives the shape and dtype of `x`.
Meta filled(const Tensor& x, Scalar value);
// Checks that there is a tensor and that the shapes differ only along `axis`. It gives their
// concatenation, in their promoted dtype.
Meta concatenated(const TensorList& x, int64_t axis);
// Checks that there is a tensor and that all have one shape. It gives that shape with a new axis at
// `axis`, in their promoted dtype.
Meta stacked(const TensorList& x, int64_t axis);
// Gives the pieces of a split along `axis`. A single number asks for that many equal pieces, and
// must divide the axis. A list gives their sizes, which must add up to it; one of them may be -1.
std::vector<Meta> pieces(const Tensor& x, const Ints& num_or_sections, int64_t axis);
// Gives one result for each position along `axis`, without that axis.
std::vector<Meta> unstacked(const Tensor& x, int64_t axis);

}  // namespace gs::shapes
