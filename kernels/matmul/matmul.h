// The batched matrix product that each device supplies, for `_matmul` and for convolutions.
//
// On the CPU, matmul_cpu.cpp cuts it into single-threaded GEMMs. Each goes to OpenBLAS or to
// gemm_simd.cpp, which packs panels for the micro-kernel of micro_kernel_simd.h. On CUDA, matmul.cu
// makes one call of cuBLAS. broadcast_matmul.cpp and einsum.cpp are composites over `_matmul`. The
// entries are under "Matrix products" in ops.yaml.
#pragma once

#include "runtime/tensor/array.h"

namespace gs {

// Computes out = x y + bias, with broadcast batch axes. `bias` may be undefined, or be `out`
// itself.
using MatmulKernel = void(const Array& x, const Array& y, const Array& bias, bool transpose_x,
                          bool transpose_y, const Array& out);
inline constexpr const char* kMatmulKey = "product";

// Shrinks each batch axis that has a stride of zero to size 1, so that a copy of the factor holds
// each distinct matrix once. The product broadcasts those axes again.
inline Array without_repeated_matrices(const Array& factor) {
  Geometry distinct = factor.geometry();
  for (size_t axis = 0; axis + 2 < factor.ndim(); ++axis) {
    if (distinct.strides[axis] == 0 && distinct.shape[axis] > 1) distinct.shape[axis] = 1;
  }
  return factor.with_geometry(distinct);
}

}  // namespace gs
