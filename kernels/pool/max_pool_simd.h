// Max pooling and its gradient in the instruction set's module. A vector holds the same element of
// several planes, so any window shape is vectorized.
#pragma once

#include "kernels/pool/pool_math.h"

namespace gs::cpu {

// If `values` is null, this writes each window's maximum to `out`. Otherwise it computes the
// gradient: `out` has the shape of `x`, and each of `values` is divided among its window's maxima.
// It returns false and does nothing if the planes are too few or too large.
template <class T>
using MaxPoolKernel = bool(const T* x, const T* values, int64_t planes,
                           const math::Windows& windows, T* out);
template <class T>
inline constexpr const char* kMaxPoolKey = sizeof(T) == 4 ? "cpu::max_pool_float32"
                                                          : "cpu::max_pool_float64";

}  // namespace gs::cpu
