// Depthwise convolution on the CPU. The arguments are those of a `DirectKernel`.
#pragma once

#include "kernels/conv/direct.h"

namespace gs::cpu {

// Whether each channel has one filter of its own, and the functions below suit the sizes.
bool suits_depthwise(const ConvSizes& sizes);

void depthwise_conv(const ConvSizes& sizes, const Array& x, const Array& weight, const Array& bias,
                    const Array& out);
// It adds each window to its taps. At a stride of 1, a convolution with flipped filters is faster.
void depthwise_input_grad(const ConvSizes& sizes, const Array& y, const Array& weight,
                          const Array& out);
void depthwise_weight_grad(const ConvSizes& sizes, const Array& x, const Array& y,
                           const Array& out);

}  // namespace gs::cpu
