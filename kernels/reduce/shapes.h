// The shape rules of reductions.
#pragma once

#include <optional>

#include "kernels/shapes/common.h"

namespace gs::shapes {

Meta reduced(const Tensor& x, const std::optional<Ints>& axis, bool keepdim);
// Sums and products of bools and integers are int64.
Meta accumulated(const Tensor& x, const std::optional<Ints>& axis, bool keepdim);
// Refuses an empty axis, which has no maximum.
Meta extremum(const Tensor& x, const std::optional<Ints>& axis, bool keepdim);
Meta extremum_index(const Tensor& x, const std::optional<int64_t>& axis, bool keepdim, DType dtype);
Meta summed_to(const Tensor& x, const Ints& shape);

}  // namespace gs::shapes
