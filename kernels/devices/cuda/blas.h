// Batched matrix products of floats, by cuBLAS.
#pragma once

#include "kernels/devices/cuda/device.h"

namespace gs::cuda {

// Strides are in elements. A batch stride of 0 repeats one matrix. cuBLAS takes that for a factor,
// as NVIDIA's MatX relies on, although its manual has asked for a stride that is not zero.
struct Matrices {
  const void* data;
  int64_t row_stride;
  int64_t column_stride;
  int64_t batch_stride;
};

// c = a b, or c += a b. `c` is contiguous [batches, m, n]. No size is zero. A view may start at any
// element: these calls of cuBLAS ask for more alignment only when they compute in integers.
struct Product {
  Matrices a;
  Matrices b;
  void* c;
  int64_t batches;
  int64_t m;
  int64_t n;
  int64_t k;
  bool accumulates;
};

// Whether its rows or its columns are dense and lie apart, in ascending order.
bool has_blas_layout(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride);

// The dtype itself if cuBLAS multiplies it on this device, and else float32.
DType blas_dtype(const Device& device, DType dtype);

// The 16-bit floats use tensor cores, and add in float32. float32 is never cut to TF32.
void blas_multiply(Device& device, DType dtype, const Product& product);

}  // namespace gs::cuda
