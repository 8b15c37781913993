// The shape rules of max and average pools. Tensors are [batch, channels, spatial axes...], with 1
// to 3 spatial axes. kernels/shapes/windows.h explains the windows' arguments.
#pragma once

#include <string_view>

#include "kernels/shapes/common.h"
#include "kernels/shapes/windows.h"

namespace gs::shapes {

// Returns the windows of a pool. It checks that the input's planes are not empty and that the
// padding is less than the window, so that every window covers some input. `rule` is one of:
//   "floor"      the windows that fit in the padded input
//   "ceil"       also a last window that reaches past the padding, if it starts in the input
//   "adaptive"   `size` is the number of windows, and the stride and padding are ignored
math::Windows pool_windows(const Dims& shape, const Ints& size, const Ints& stride,
                           const Padding& padding, std::string_view rule);
// Checks the windows, and gives [batch, channels, windows...] with the dtype of `x`.
Ordered pooled(const Tensor& x, const Ints& size, const Ints& stride, const Padding& padding,
               std::string_view rule);
// Does the same as `pooled`, but gives int64, for the indices of the maxima.
Meta pooled_positions(const Tensor& x, const Ints& size, const Ints& stride, const Padding& padding,
                      std::string_view rule);
// Checks that `values` has the shape of `x`, and gives `pooled(values, ...)`.
Meta pooled_beside(const Tensor& values, const Tensor& x, const Ints& size, const Ints& stride,
                   const Padding& padding, std::string_view rule);
// The rule of a pool's gradient. It checks that pooling a tensor of `shape` gives the shape of
// `values`, and gives `shape` with the dtype of `values`.
Ordered unpooled(const Tensor& values, const Ints& shape, const Ints& size, const Ints& stride,
                 const Padding& padding, std::string_view rule);

}  // namespace gs::shapes
