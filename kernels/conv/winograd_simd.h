// Winograd's F(2x2, 3x3) on the CPU, which takes 16 products for a tile of 2x2 outputs in place of
// 36 (Lavin and Gray, 2016). The arguments are those of a `DirectKernel`.
//
// Each function returns false if the sizes or the values do not suit it, and may then have written
// anything to `out`. The transforms subtract values, so an infinity would become NaN, and a weight
// of zero would not hide its input exactly. Such convolutions are left to the direct kernels.
#pragma once

#include "kernels/conv/direct.h"

namespace gs::cpu {

bool winograd_conv(const ConvSizes& sizes, const Array& x, const Array& weight, const Array& bias,
                   const Array& out);
// `back` has the sizes of the convolution of `y` with the flipped filters.
bool winograd_input_grad(const ConvSizes& back, const Array& y, const Array& weight,
                         const Array& out);
bool winograd_weight_grad(const ConvSizes& sizes, const Array& x, const Array& y, const Array& out);

}  // namespace gs::cpu
