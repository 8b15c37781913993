// Max and average pooling and their gradients, in the instruction set's module and on CUDA. A
// vector holds the same element of several planes, so any window shape is vectorized.
#pragma once

#include <optional>

#include "kernels/pool/pool_math.h"
#include "runtime/tensor/array.h"

namespace gs {

// Without `averaging` it is a max pool. Without `values` it pools `x` into `out`. With them it
// computes the gradient, for which an average pool has no `x`. The arrays may have any strides and
// float dtypes. On the CPU it returns false if the planes are too few or too large, or if a sum
// overflows.
using VectorPoolKernel = bool(const Array& x, const Array& values,
                              std::optional<math::Averaging> averaging,
                              const math::Windows& windows, DType compute, const Array& out);
inline constexpr const char* kVectorPoolKey = "vector_pool";

}  // namespace gs
