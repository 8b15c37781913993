// The GEMM micro-kernel, which matrix products and direct convolutions share. It computes one tile:
// a small block of the result whose accumulators stay in registers.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/math/simd/batch.h"

namespace gs::cpu {

// Without wide vectors and a fused multiply-add, the micro-kernel is slower than BLAS.
inline constexpr bool kHasFastMicroKernel = Lanes<float>::kCount >= 8;

// A tile's accumulators, one row of `b` and one broadcast element of `a` together nearly fill the
// registers: 6 * 4 + 4 + 1 of AVX-512's 32, or 6 * 2 + 2 + 1 of AVX2's 16.
inline constexpr int64_t kTileRows = 6;
inline constexpr int64_t kTileVectors = Lanes<float>::kCount == 16 ? 4 : 2;
template <class T>
inline constexpr int64_t kTileColumns = kTileVectors* Lanes<T>::kCount;
// The most terms that one call sums for an element. A longer sum is split, which keeps its operands
// in the cache and its rounding error small.
inline constexpr int64_t kTileDepth = 384;

using TileOffsets = std::array<int64_t, kTileDepth>;

// The offsets 0, Step, 2 * Step and so on.
template <int64_t Step>
inline constexpr TileOffsets kMultiples = [] {
  TileOffsets offsets{};
  for (int64_t i = 0; i < kTileDepth; ++i) offsets[i] = i * Step;
  return offsets;
}();

// Fills `offsets` with the first `count` multiples of `step`, and returns its data.
inline const int64_t* multiples(int64_t step, int64_t count, TileOffsets& offsets) {
  for (int64_t i = 0; i < count; ++i) offsets[i] = i * step;
  return offsets.data();
}

// Cuts `whole` into the fewest equal parts of at most `most`, and returns the size of a part,
// rounded up to a multiple of `unit`.
inline int64_t even_part(int64_t whole, int64_t most, int64_t unit = 1) {
  const int64_t parts = (whole + most - 1) / most;
  return ((whole + parts - 1) / parts + unit - 1) / unit * unit;
}

// The arguments of the micro-kernel, which computes
//
//   c[i][j] = start[i][j] + sum over l < depth of a[a_rows[i] + a_columns[l]] * b[b_rows[l] + j]
//
// The tables of offsets let a convolution read its input as a matrix without im2col. Every element
// is summed in the same order, wherever it lies in a tile.
template <class T>
struct Tile {
  const T* a;
  const int64_t* a_rows;
  const int64_t* a_columns;
  const T* b;  // Its rows are read in whole vectors, so they may need padding.
  const int64_t* b_rows;
  int64_t depth;
  const T* start;  // Null means zeros. It may be `c`.
  int64_t start_stride;
  T* c;
  int64_t c_stride;
};

// Computes a tile of at most kTileRows rows and kTileColumns columns.
void micro_kernel(const Tile<float>& tile, int64_t rows, int64_t columns);
void micro_kernel(const Tile<double>& tile, int64_t rows, int64_t columns);
// The same, where each element of `a` and `b` holds two bfloat16 that are neighbours in the sum.
void pair_micro_kernel(const Tile<float>& tile, int64_t rows, int64_t columns);

}  // namespace gs::cpu
