// Works out the sliding windows of a convolution or a pool from an op's arguments, and checks them.
//
// Shapes are [batch, channels, spatial axes...]. A size, stride or dilation is one number for all
// spatial axes, or one for each. A padding may also have two numbers for each, or be "SAME".
#pragma once

#include "kernels/math/windows.h"
#include "runtime/tensor/shape.h"
#include "runtime/tensor/tensor.h"

namespace gs::shapes {

// Checks the arguments, and returns all the windows that fit in the padded input.
math::Windows sliding_windows(const Dims& shape, const Ints& size, const Ints& stride,
                              const Padding& padding, const Ints& dilation);

// Returns the sizes of the spatial axes.
inline Ints spatial(const Dims& shape) { return Dims(shape.begin() + 2, shape.end()); }

// Helpers that the shape rules of convolutions and pools share. Their checks throw ValueError.
namespace window_rules {

// Returns the number of spatial axes, after checking that it is 1, 2 or 3.
size_t spatial_rank(const Dims& shape);
// Expands an argument to one number per spatial axis, and checks that each is within [least, most].
// The default of `most` keeps the product of two such numbers from overflowing.
Dims per_axis(const Ints& given, size_t axes, const char* name, int64_t least,
              int64_t most = INT32_MAX);
// Returns the windows along spatial axis `axis` of an input that has `axes` spatial axes.
math::WindowAxis& axis_of(math::Windows& windows, size_t axis, size_t axes);
// Returns the number of input positions that a window spans: (size - 1) * dilation + 1.
int64_t dilated_size(const math::WindowAxis& axis);
// Returns windows with their sizes, strides, dilations and padding set, but not yet their counts.
math::Windows make_windows(const Dims& shape, const Ints& size, const Ints& stride,
                           const Padding& padding, const Ints& dilation);
// Sets the number of windows along each axis. With `rounds_up` (a pool's `ceil_mode`), the last
// window may reach past the padding, provided that it starts before the input ends.
void count_windows(math::Windows& windows, const Dims& shape, bool rounds_up);
// Returns the shape [batch, channels, ...] that has one element for each window.
Dims output_shape(int64_t batch, int64_t channels, const math::Windows& windows, size_t axes);
// Throws unless the two shapes are equal.
void check_same(const Dims& given, const Dims& expected);

}  // namespace window_rules

}  // namespace gs::shapes
