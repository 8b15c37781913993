// The shape rules of convolutions, `unfold` and `fold`.
#pragma once

#include <optional>

#include "kernels/shapes/common.h"
#include "kernels/shapes/windows.h"

namespace gs::shapes {

// For convolutions, over [batch, channels, ...]. windows.h explains the arguments.
Meta convolved(const Tensor& x, const Tensor& weight, const Tensor& bias, const Ints& stride,
               const Padding& padding, const Ints& dilation, int64_t groups);
// The input of a convolution whose result is like `y`: of this size, or the least plus `extra`.
Meta unconvolved(const Tensor& y, const Tensor& weight, const std::optional<Ints>& size,
                 const Ints& extra, const Ints& stride, const Padding& padding,
                 const Ints& dilation, int64_t groups);
// The weight of a convolution from `x` to `y`.
Meta filters(const Tensor& x, const Tensor& y, const Ints& size, const Ints& stride,
             const Padding& padding, const Ints& dilation, int64_t groups);
Meta unfolded(const Tensor& x, const Ints& size, const Ints& stride, const Padding& padding,
              const Ints& dilation);
Meta folded(const Tensor& columns, const Ints& input, const Ints& size, const Ints& stride,
            const Padding& padding, const Ints& dilation);
// The padding of `x` as numbers, even for "SAME".
Ints padding_amounts(const Tensor& x, const Tensor& weight, const Ints& stride,
                     const Padding& padding, const Ints& dilation, int64_t groups);

}  // namespace gs::shapes
