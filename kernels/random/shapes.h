// The shape rules of ops that draw random numbers.
#pragma once

#include <optional>

#include "kernels/shapes/common.h"

namespace gs::shapes {

// Checks that `dtype` is a float dtype, and gives `shape` with it, or else with the default one.
Meta created_float(const Ints& shape, const std::optional<DType>& dtype);
// Does the same as `created_float`, and checks that the bounds are finite, with low <= high.
Meta created_uniform(const Ints& shape, const std::optional<DType>& dtype, double low, double high);
// Does the same as `created_float`, and checks that both numbers are finite, with deviation >= 0.
Meta created_normal(const Ints& shape, const std::optional<DType>& dtype, double mean,
                    double deviation);
// Gives `shape` with `dtype`, by default int64. It checks that the dtype is not bool and holds
// every integer in [low, high) exactly.
Meta created_integers(const Ints& shape, const std::optional<DType>& dtype, int64_t low,
                      int64_t high);

}  // namespace gs::shapes
