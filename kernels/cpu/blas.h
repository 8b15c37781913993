// One single-threaded matrix product on OpenBLAS, which is loaded on first use.
#pragma once

#include <cstdint>

namespace gs::cpu {

template <class T>
struct Matrix {
  T* data;
  int64_t row_stride;
  int64_t column_stride;

  T& at(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
  Matrix from(int64_t row, int64_t column) const {
    return {&at(row, column), row_stride, column_stride};
  }
  Matrix transposed() const { return {data, column_stride, row_stride}; }
};

// c = a b, or c += a b. `a` is m by k and `b` is k by n; no size is zero.
template <class T>
struct Product {
  Matrix<const T> a;
  Matrix<const T> b;
  Matrix<T> c;  // Its column stride is 1.
  int64_t m;
  int64_t n;
  int64_t k;
  bool accumulate;
};

// Whether BLAS can read a matrix with these strides where it lies.
bool has_blas_layout(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride);

// False, with nothing done, if a size or layout is beyond BLAS's 32-bit interface, or at exit.
bool blas_multiply(const Product<float>& product);
bool blas_multiply(const Product<double>& product);

}  // namespace gs::cpu
