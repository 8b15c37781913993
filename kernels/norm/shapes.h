// The shape rules of the normalization kernels, which are in norm_simd.cpp and norm.cu.
//
// Their entries are beside `_standardise` in ops.yaml. runtime/composites/norm.cpp decides when
// they are used.
#pragma once

#include <array>

#include "kernels/shapes/common.h"

namespace gs::shapes {

// Checks `x` of [samples, channels, positions], and a weight and a bias with one value for each
// channel. It gives the result, and four float32 statistics for each group of each sample, or with
// `across_samples` for each group.
std::array<Ordered, 2> normalized(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                  int64_t groups, bool across_samples);
// Checks the same and what `normalized` gave. It gives the gradients of `x`, the weight and the
// bias.
std::array<Ordered, 3> normalization_gradients(const Tensor& gradient, const Tensor& x,
                                               const Tensor& weight, const Tensor& statistics,
                                               int64_t groups, bool across_samples);

// Checks `x` of [samples, channels, positions] and three vectors with a value for each channel, and
// gives the result.
Ordered scaled_channels(const Tensor& x, const Tensor& centre, const Tensor& factor,
                        const Tensor& bias);

}  // namespace gs::shapes
