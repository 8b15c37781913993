// The arguments of one single-threaded matrix product (GEMM) on the CPU, and the key under which
// each instruction set's module registers its GEMM.
#pragma once

#include <cstdint>
#include <typeinfo>

namespace gs::cpu {

// A strided matrix that does not own its memory. The strides are in elements.
template <class T>
struct Matrix {
  T* data;
  int64_t row_stride;
  int64_t column_stride;

  T& at(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
  // Returns the submatrix that starts at (row, column).
  Matrix from(int64_t row, int64_t column) const {
    return {&at(row, column), row_stride, column_stride};
  }
  Matrix transposed() const { return {data, column_stride, row_stride}; }
};

// Describes c = start + a b, where `a` is m by k and `b` is k by n. No size is zero. The factors
// may be stored in half precision.
template <class T, class B = T, class A = T>
struct GemmArgs {
  Matrix<const A> a;
  Matrix<const B> b;
  Matrix<T> c;  // Its column stride is 1.
  int64_t m;
  int64_t n;
  int64_t k;
  Matrix<const T> start;  // Null data means zeros. It may be `c`. Its column stride is 1.
};

// The library's own GEMM, for factors that have a stride of 1. For float32 and float64 it returns
// false and does nothing if BLAS would be faster.
template <class... Types>
using GemmKernel = bool(const GemmArgs<Types...>& product);

// The key of that kernel is made from its types.
template <class... Types>
const char* gemm_key() {
  return typeid(GemmArgs<Types...>).name();
}

}  // namespace gs::cpu
