// The plain kernels of pooling, which serve what the one in vector_pool.h does not.
//
// pool.cpp has the ops' kernels, which choose one of the per-window functors of pool_math.h.
// pool_cpu.cpp and pool.cu run a functor on every window. The entries are under "Pooling and
// resizing" in ops.yaml.
#pragma once

#include <variant>

#include "kernels/pool/pool_math.h"
#include "runtime/tensor/array.h"

namespace gs {

using PoolJob =
    std::variant<math::WindowMax<float>, math::WindowMax<double>, math::WindowArgmax<float>,
                 math::WindowArgmax<double>, math::MeanAtMaxima<float>, math::MeanAtMaxima<double>,
                 math::WindowMean<float>, math::WindowMean<double>>;

// Sets each element of `out` to the job's result for its window. `out` is contiguous, not empty,
// and of the type that the job returns.
using PoolKernel = void(const PoolJob& job, const math::Windows& windows, const Array& out);
inline constexpr const char* kPoolKey = "pool";

// Computes the gradient of a pool: it distributes each of `values` over its window, and writes the
// sums to `out`. If `x` is defined, the window's maxima in `x` share the value equally, and
// otherwise every element gets value / divisor. All arrays are contiguous, and of one float compute
// dtype. Only the CPU needs it.
using PoolBackwardKernel = void(const Array& values, const Array& x, math::Averaging averaging,
                                const math::Windows& windows, const Array& out);
inline constexpr const char* kPoolBackwardKey = "pool_backward";

}  // namespace gs
