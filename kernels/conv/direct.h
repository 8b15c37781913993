// Direct convolution: the convolution and its two gradients without im2col. Only the CPU has these
// kernels, in its instruction set's module. direct_simd.cpp and weight_grad_simd.cpp run the GEMM
// micro-kernel on a padded copy of the input, which padded_input_simd.h describes.
#pragma once

#include "kernels/math/windows.h"
#include "runtime/tensor/array.h"

namespace gs {

// The sizes of a convolution, which also describe its two gradients.
struct ConvSizes {
  math::Windows windows;
  int64_t samples;
  int64_t groups;
  int64_t channels;  // The input channels in one group.
  int64_t filters;   // The output channels in one group.

  // The number of weights in one filter.
  int64_t filter_size() const { return channels * windows.taps(); }
};

// `first` and `second` are the op's two tensors, in its order, and are not empty. Only the
// convolution itself may have a bias, which is contiguous and of the compute dtype. The kernel
// returns false and does nothing if im2col would be faster.
using DirectKernel = bool(const ConvSizes& sizes, const Array& first, const Array& second,
                          const Array& bias, const Array& out);
inline constexpr const char* kConvolveKey = "direct::convolve";
inline constexpr const char* kInputGradKey = "direct::input_grad";
inline constexpr const char* kWeightGradKey = "direct::weight_grad";

}  // namespace gs
