// The shape rules of convolutions, `unfold` and `fold`. Tensors are [batch, channels, spatial
// axes...], with 1 to 3 spatial axes. kernels/shapes/windows.h explains the windows' arguments.
#pragma once

#include <optional>

#include "kernels/shapes/common.h"
#include "kernels/shapes/windows.h"

namespace gs::shapes {

// Checks that `weight` is [filters, channels / groups, window...], that any `bias` is [filters],
// and that a window fits in the padded input. It gives [batch, filters, windows...] in the promoted
// dtype.
Ordered convolved(const Tensor& x, const Tensor& weight, const Tensor& bias, const Ints& stride,
                  const Padding& padding, const Ints& dilation, int64_t groups);
// Gives the input of a convolution whose output has the shape of `y`, which is also the result of a
// transposed convolution. Its spatial sizes are `size`, or else the smallest possible ones plus
// `extra`, the output padding. It checks that convolving such an input gives the shape of `y`.
Ordered unconvolved(const Tensor& y, const Tensor& weight, const std::optional<Ints>& size,
                    const Ints& extra, const Ints& stride, const Padding& padding,
                    const Ints& dilation, int64_t groups);
// Gives the weight of a convolution from `x` to `y` with windows of `size`. It checks the shape of
// `y`, and that `groups` divides the channels of both.
Meta filters(const Tensor& x, const Tensor& y, const Ints& size, const Ints& stride,
             const Padding& padding, const Ints& dilation, int64_t groups);
// Checks that a window fits, and gives im2col's result: [batch, channels * taps, windows].
Meta unfolded(const Tensor& x, const Ints& size, const Ints& stride, const Padding& padding,
              const Ints& dilation);
// The reverse of `unfolded`. It checks that `columns` has that shape for an input of the spatial
// sizes `input`, and gives [batch, channels, input...].
Meta folded(const Tensor& columns, const Ints& input, const Ints& size, const Ints& stride,
            const Padding& padding, const Ints& dilation);
// Returns the padding as numbers. For "SAME", it works out the amounts before and after each axis
// of `x`.
Ints padding_amounts(const Tensor& x, const Tensor& weight, const Ints& stride,
                     const Padding& padding, const Ints& dilation, int64_t groups);

}  // namespace gs::shapes
