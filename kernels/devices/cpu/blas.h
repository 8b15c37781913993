// A single-threaded GEMM by OpenBLAS, which is loaded on first use.
#pragma once

#include "kernels/devices/cpu/gemm.h"

namespace gs::cpu {

// Whether BLAS can read a matrix with these strides without a copy.
bool has_blas_layout(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride);

// Runs the GEMM and returns true. It returns false and does nothing if a size or the strides do not
// fit BLAS's 32-bit interface, or if the process is exiting.
bool blas_multiply(const GemmArgs<float>& product);
bool blas_multiply(const GemmArgs<double>& product);

}  // namespace gs::cpu
