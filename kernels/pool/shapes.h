// The shape rules of max and average pools.
#pragma once

#include <string_view>

#include "kernels/shapes/common.h"
#include "kernels/shapes/windows.h"

namespace gs::shapes {

// Each holds some of the input. By the rule "floor" they are those that fit, and "ceil" adds one
// that reaches past the padding. With "adaptive", `size` is their number.
math::Windows pool_windows(const Dims& shape, const Ints& size, const Ints& stride,
                           const Padding& padding, std::string_view rule);
// For pools, over [batch, channels, ...].
Meta pooled(const Tensor& x, const Ints& size, const Ints& stride, const Padding& padding,
            std::string_view rule);
Meta pooled_positions(const Tensor& x, const Ints& size, const Ints& stride, const Padding& padding,
                      std::string_view rule);
// The same as `pooled`, for values that must have the shape of `x`.
Meta pooled_beside(const Tensor& values, const Tensor& x, const Ints& size, const Ints& stride,
                   const Padding& padding, std::string_view rule);
// Of this shape, whose pool the values must be like.
Meta unpooled(const Tensor& values, const Ints& shape, const Ints& size, const Ints& stride,
              const Padding& padding, std::string_view rule);

}  // namespace gs::shapes
