// What the pooling kernels need of a device.
#pragma once

#include <variant>

#include "kernels/pool/pool_math.h"
#include "runtime/tensor/array.h"

namespace gs {

using PoolJob =
    std::variant<math::Largest<float>, math::Largest<double>, math::FirstPeak<float>,
                 math::FirstPeak<double>, math::MeanAtPeaks<float>, math::MeanAtPeaks<double>,
                 math::Average<float>, math::Average<double>>;

// Sets each window's element of `out`, which is contiguous, not empty, and of the job's type.
using PoolKernel = void(const PoolJob& job, const math::Windows& windows, const Array& out);
inline constexpr const char* kPoolKey = "pool";

// Shares each window's value out, and sums the shares in `out`: among the peaks of `x` if that is
// defined, and else as an average's gradient. All are contiguous, and of one float compute dtype.
using UnpoolKernel = void(const Array& values, const Array& x, math::Averaging averaging,
                          const math::Windows& windows, const Array& out);
inline constexpr const char* kUnpoolKey = "unpool";

}  // namespace gs
