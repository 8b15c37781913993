// The matrix product on CUDA, for the other CUDA kernels.
#pragma once

#include "runtime/tensor/array.h"

namespace gs::cuda::kernels {

// Computes out = scale x y + bias, as `MatmulKernel` does. For integers, `scale` must be 1.
void scaled_matmul(double scale, const Array& x, const Array& y, const Array& bias,
                   bool transpose_x, bool transpose_y, const Array& out);

}  // namespace gs::cuda::kernels
