// Lays windows over the axes after the first two of a shape, and checks the arguments.
// A size, stride or dilation is one number, or one for each of those axes.
#pragma once

#include <string_view>

#include "kernels/math/windows.h"
#include "runtime/tensor/shape.h"
#include "runtime/tensor/tensor.h"

namespace gs::shapes {

// As many as fit in the padded input.
math::Windows sliding_windows(const Dims& shape, const Ints& size, const Ints& stride,
                              const Padding& padding, const Ints& dilation);

// Each holds some of the input. By the rule "floor" they are those that fit, and "ceil" adds one
// that reaches past the padding. With "adaptive", `size` is their number.
math::Windows pool_windows(const Dims& shape, const Ints& size, const Ints& stride,
                           const Padding& padding, std::string_view rule);

// The padding of `x` as numbers, even for "SAME".
Ints padding_amounts(const Tensor& x, const Tensor& weight, const Ints& stride,
                     const Padding& padding, const Ints& dilation, int64_t groups);

inline Ints spatial(const Dims& shape) { return Dims(shape.begin() + 2, shape.end()); }

}  // namespace gs::shapes
