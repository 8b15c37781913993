// Direct convolution: the convolution and its two gradients without im2col. Only the CPU has these
// kernels, in its instruction set's module.
#pragma once

#include "kernels/math/windows.h"
#include "runtime/tensor/array.h"

namespace gs {

struct Convolution {
  math::Windows windows;
  int64_t samples;
  int64_t groups;
  int64_t channels;  // Of the input, in one group.
  int64_t filters;   // In one group.

  int64_t depth() const { return channels * windows.taps(); }
};

// The two factors are in the op's order, and not empty. Only a convolution has a bias, which is
// contiguous and of the compute dtype. False, with nothing done, if columns would serve better.
using DirectKernel = bool(const Convolution& sizes, const Array& first, const Array& second,
                          const Array& bias, const Array& out);
inline constexpr const char* kConvolveKey = "direct::convolve";
inline constexpr const char* kConvolveBackKey = "direct::convolve_back";
inline constexpr const char* kCorrelateKey = "direct::correlate";

}  // namespace gs
