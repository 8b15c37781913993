// How a device fills a tensor from one of the sequences in kernels/random/distributions.h.
#pragma once

#include <variant>

#include "kernels/random/distributions.h"
#include "runtime/tensor/array.h"

namespace gs {

using Sequence = std::variant<math::Steps<int64_t>, math::Steps<double>, math::StepsUpTo,
                              math::Uniform, math::Gaussian, math::Coins, math::UniformIntegers>;

// Sets element i of a contiguous array that is not empty to `sequence(i)`, converted.
using GenerateKernel = void(const Sequence& sequence, const Array& out);
inline constexpr const char* kGenerateKey = "generate";

}  // namespace gs
