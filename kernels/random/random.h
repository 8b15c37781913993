// The interface between the random ops and the devices.
//
// random.cpp has the ops' kernels, which choose one of the functors of distributions.h. Those take
// their bits from philox.h. random_simd.cpp and random.cu fill an array from a functor. The entries
// are under "Random numbers" in ops.yaml, and dropout's mask is under "Dropout and attention".
#pragma once

#include <variant>

#include "kernels/random/distributions.h"
#include "runtime/tensor/array.h"

namespace gs {

using Distribution =
    std::variant<math::Uniform, math::Gaussian, math::Bernoulli, math::UniformIntegers>;

// Each device's kernel. It sets element i of `out` to `distribution(i)`, converted to its dtype.
// `out` is contiguous and not empty.
using RandomKernel = void(const Distribution& distribution, const Array& out);
inline constexpr const char* kRandomKey = "random";

}  // namespace gs
