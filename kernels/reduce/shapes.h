// The shape rules of reductions.
//
// The kernels are in reduce_simd.cpp and argmax_simd.cpp for the CPU, and in reduce.cu for CUDA.
// Their entries are under "Reductions" in ops.yaml.
#pragma once

#include <optional>

#include "kernels/shapes/common.h"

namespace gs::shapes {

// Checks the axes, which default to all, and gives `x` without them, or with size 1 along them if
// `keepdim` is set. The dtype is that of `x`.
Meta reduced(const Tensor& x, const std::optional<Ints>& axis, bool keepdim);
// Does the same as `reduced`, but gives int64 for bools and integers, as a sum or a product does.
Meta accumulated(const Tensor& x, const std::optional<Ints>& axis, bool keepdim);
// Does the same as `reduced`, but gives `dtype`.
Meta reduced_to(const Tensor& x, const std::optional<Ints>& axis, bool keepdim, DType dtype);
// Does the same as `reduced`, and refuses an empty axis, which has no maximum or minimum.
Meta extremum(const Tensor& x, const std::optional<Ints>& axis, bool keepdim);
// Does the same as `extremum`, for an argmax or argmin. It gives `dtype`, which must be int32 or
// int64 and able to hold the indices.
Meta extremum_index(const Tensor& x, const std::optional<int64_t>& axis, bool keepdim, DType dtype);
// Checks that `shape` broadcasts to that of `x`, and gives it with the dtype of `x`.
Meta summed_to(const Tensor& x, const Ints& shape);

// Checks that `p` is positive, and gives a vector with an element for each tensor. Its dtype is
// float64 if that of any tensor is, and otherwise float32.
Meta one_for_each(const TensorList& tensors, double p);

}  // namespace gs::shapes
