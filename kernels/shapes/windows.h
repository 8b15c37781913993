// Lays windows over the axes after the first two of a shape, and checks the arguments.
// A size, stride or dilation is one number, or one for each of those axes.
#pragma once

#include "kernels/math/windows.h"
#include "runtime/tensor/shape.h"
#include "runtime/tensor/tensor.h"

namespace gs::shapes {

// As many as fit in the padded input.
math::Windows sliding_windows(const Dims& shape, const Ints& size, const Ints& stride,
                              const Padding& padding, const Ints& dilation);

inline Ints spatial(const Dims& shape) { return Dims(shape.begin() + 2, shape.end()); }

// The steps that the shape rules of convolutions and pools share. They throw ValueError.
namespace window_rules {

// The number of spatial axes, which is 1, 2 or 3.
size_t count_axes(const Dims& shape);
// One number for each spatial axis, from an argument that has one for each or one for all. By
// default they are small enough that no product of two overflows.
Dims for_each_axis(const Ints& given, size_t axes, const char* name, int64_t least,
                   int64_t most = INT32_MAX);
math::WindowAxis& axis_of(math::Windows& windows, size_t axis, size_t axes);
// The distance from a window's first element to just past its last, with dilation.
int64_t reach(const math::WindowAxis& axis);
// The windows' sizes, strides, dilations and padding. `count_windows` then sets their number.
math::Windows arranged(const Dims& shape, const Ints& size, const Ints& stride,
                       const Padding& padding, const Ints& dilation);
void count_windows(math::Windows& windows, const Dims& shape, bool rounds_up);
// The shape [batch, channels, ...] with one element for each window.
Dims with_counts(int64_t batch, int64_t channels, const math::Windows& windows, size_t axes);
void check_same(const Dims& given, const Dims& expected);

}  // namespace window_rules

}  // namespace gs::shapes
