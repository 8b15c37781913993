// The innermost step of a matrix product or a convolution: a tile of sums that stays in registers.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/math/simd/batch.h"

namespace gs::cpu {

// Without wide vectors and a fused multiply-add, tiles are no match for BLAS.
inline constexpr bool kTilesAreFused = Lanes<float>::kCount >= 8;

// With the vectors of one row of `b` and one number of `a`, these fill 32 registers, or 16.
inline constexpr int64_t kTileRows = 6;
inline constexpr int64_t kTileVectors = Lanes<float>::kCount == 16 ? 4 : 2;
template <class T>
inline constexpr int64_t kTileColumns = kTileVectors* Lanes<T>::kCount;
// A longer sum is taken in parts, so that its operands stay in the cache and its error small.
inline constexpr int64_t kTileDepth = 384;

using TileOffsets = std::array<int64_t, kTileDepth>;

template <int64_t Step>
inline constexpr TileOffsets kMultiples = [] {
  TileOffsets offsets{};
  for (int64_t i = 0; i < kTileDepth; ++i) offsets[i] = i * Step;
  return offsets;
}();

inline const int64_t* multiples(int64_t step, int64_t count, TileOffsets& offsets) {
  for (int64_t i = 0; i < count; ++i) offsets[i] = i * step;
  return offsets.data();
}

// The size of the fewest equal parts that have at most `most` each, in multiples of `unit`.
inline int64_t even_part(int64_t whole, int64_t most, int64_t unit = 1) {
  const int64_t parts = (whole + most - 1) / most;
  return ((whole + parts - 1) / parts + unit - 1) / unit * unit;
}

// c[i][j] = start[i][j] + the sum, over l, of a[a_rows[i] + a_columns[l]] * b[b_rows[l] + j].
// The order of that sum is the same for every element, whatever tile it lies in.
template <class T>
struct Tile {
  const T* a;
  const int64_t* a_rows;
  const int64_t* a_columns;
  const T* b;  // Its rows are read in whole vectors.
  const int64_t* b_rows;
  int64_t depth;
  const T* start;  // Null for zeros. It may be `c`.
  int64_t start_stride;
  T* c;
  int64_t c_stride;
};

// For at most kTileRows rows and kTileColumns columns.
void multiply_tile(const Tile<float>& tile, int64_t rows, int64_t columns);
void multiply_tile(const Tile<double>& tile, int64_t rows, int64_t columns);

}  // namespace gs::cpu
