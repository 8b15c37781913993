// The two kernels that a device supplies for convolutions: im2col and its transpose, col2im.
//
// conv.cpp computes a convolution and its two gradients from these and the matrix product, for
// every device. im2col_cpu.cpp and conv.cu implement them. The CPU first tries direct convolution
// (direct.h), which needs no columns. On CUDA, with_cudnn.cu overrides the three kernels, and calls
// those of conv.cpp where cuDNN is absent or declines. conv_transpose.cpp is the composite behind
// transposed convolutions. The entries are under "Convolution" in ops.yaml.
#pragma once

#include <optional>

#include "kernels/math/windows.h"
#include "runtime/tensor/tensor.h"

namespace gs {

// `planes` has the shape [samples, channels, spatial axes...]. `columns` is the matrix [channels *
// taps, samples * windows] of what each tap reads in each window, with zeros for padding. im2col
// writes `columns` from `planes`, and col2im adds `columns` into `planes`. Both arrays are
// contiguous, not empty, and of the same float compute dtype. On CUDA, im2col also takes half
// precision.
using ColumnKernel = void(const Array& planes, const math::Windows& windows, const Array& columns);
inline constexpr const char* kIm2colKey = "im2col";
inline constexpr const char* kCol2imKey = "col2im";

namespace portable::kernels {

void convolve(const Array& x, const Array& weight, const Array& bias, const Ints& stride,
              const Padding& padding, const Ints& dilation, int64_t groups, const Array& out);
void conv_input_grad(const Array& y, const Array& weight, const std::optional<Ints>& size,
                     const Ints& extra, const Ints& stride, const Padding& padding,
                     const Ints& dilation, int64_t groups, const Array& out);
void conv_weight_grad(const Array& x, const Array& y, const Ints& size, const Ints& stride,
                      const Padding& padding, const Ints& dilation, int64_t groups,
                      const Array& out);

}  // namespace portable::kernels

}  // namespace gs
