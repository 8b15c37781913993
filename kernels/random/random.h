// The kernel that each device has for filling a tensor with random numbers.
#pragma once

#include <variant>

#include "kernels/random/distributions.h"
#include "runtime/tensor/array.h"

namespace gs {

using Distribution =
    std::variant<math::Uniform, math::Gaussian, math::Coins, math::UniformIntegers>;

// Sets element i of a contiguous array that is not empty to `distribution(i)`, converted.
using RandomKernel = void(const Distribution& distribution, const Array& out);
inline constexpr const char* kRandomKey = "random";

}  // namespace gs
