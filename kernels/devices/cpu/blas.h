// One single-threaded matrix product on OpenBLAS, which is loaded on first use.
#pragma once

#include "kernels/devices/cpu/product.h"

namespace gs::cpu {

// Whether BLAS can read a matrix with these strides where it lies.
bool has_blas_layout(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride);

// False, with nothing done, if a size or layout is beyond BLAS's 32-bit interface, or at exit.
bool blas_multiply(const Product<float>& product);
bool blas_multiply(const Product<double>& product);

}  // namespace gs::cpu
