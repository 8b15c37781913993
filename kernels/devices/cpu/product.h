// One single-threaded matrix product, and the instruction set's own way to compute it.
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

// c = start + a b. `a` is m by k and `b` is k by n; no size is zero.
template <class T>
struct Product {
  Matrix<const T> a;
  Matrix<const T> b;
  Matrix<T> c;  // Its column stride is 1.
  int64_t m;
  int64_t n;
  int64_t k;
  Matrix<const T> start;  // With no data for zeros. It may be `c`, and its column stride is 1.
};

// False, with nothing done, for a product that is better left to BLAS.
template <class T>
using TiledProduct = bool(const Product<T>& product);
template <class T>
inline constexpr const char* kTiledProductKey = sizeof(T) == 4 ? "cpu::tiled_float32"
                                                               : "cpu::tiled_float64";

}  // namespace gs::cpu
