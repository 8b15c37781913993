// The shape rules of ops that draw random numbers.
#pragma once

#include <optional>

#include "kernels/shapes/common.h"

namespace gs::shapes {

Meta created_float(const Ints& shape, const std::optional<DType>& dtype);
Meta created_uniform(const Ints& shape, const std::optional<DType>& dtype, double low, double high);
Meta created_normal(const Ints& shape, const std::optional<DType>& dtype, double mean,
                    double deviation);
// Integers from `low` up to `high`, which the dtype must be able to hold.
Meta created_integers(const Ints& shape, const std::optional<DType>& dtype, int64_t low,
                      int64_t high);

}  // namespace gs::shapes
