// Batched floating-point matrix products (GEMM) by cuBLAS.
#pragma once

#include "kernels/devices/cuda/device.h"

namespace gs::cuda {

// A batch of strided matrices, with strides in elements. A batch stride of 0 repeats one matrix.
// cuBLAS accepts that for `a` and `b`, and NVIDIA's MatX relies on it, although the manual of
// cuBLAS has asked for a stride that is not zero.
struct Matrices {
  const void* data;
  int64_t row_stride;
  int64_t column_stride;
  int64_t batch_stride;
};

// Describes c = scale a b, or c += scale a b if it `accumulates`. `c` is [batches, m, n] with
// contiguous rows, its matrices follow each other in memory, and no size is zero. A matrix may
// start at any element, because the cuBLAS calls that we use need more alignment only for integer
// types.
struct GemmArgs {
  DType factors;
  DType result;  // That of the factors, or float32 for factors in half precision.
  Matrices a;
  Matrices b;
  void* c;
  int64_t c_row_stride;
  int64_t c_batch_stride;
  int64_t batches;
  int64_t m;
  int64_t n;
  int64_t k;
  bool accumulates;
  double scale = 1;  // Only for floats.
};

// Whether cuBLAS can read the matrix without a copy. Either its rows or its columns must be
// contiguous, in ascending order and without overlap.
bool has_blas_layout(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride);

// Returns `dtype` if cuBLAS can multiply it on this device, and otherwise float32.
DType blas_dtype(const Device& device, DType dtype);

// Queues the GEMM. The 16-bit floats use tensor cores and accumulate in float32. float32 is rounded
// to TF32 only if the settings allow it.
void blas_multiply(Device& device, const GemmArgs& product);

// Queues c = a b + bias for a single matrix, with cuBLASLt adding the bias in the GEMM's epilogue.
// `bias` has n contiguous elements of the result's dtype. It returns false, and does nothing, if
// cuBLASLt has no kernel for the call.
bool blas_multiply_with_bias(Device& device, const GemmArgs& product, const void* bias);

}  // namespace gs::cuda
