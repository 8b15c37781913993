// A SIMD matrix transpose, which transposes one square block at a time in registers.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "kernels/math/simd/batch.h"

namespace gs::cpu {
namespace detail {

// Transposes a `Count` by `Count` block. It uses the compiler's vector extension, because xsimd's
// shuffles differ between its versions.
template <class T, size_t Count>
struct Square {
  using Row [[gnu::vector_size(Count * sizeof(T))]] = T;

  // Treats two rows as 2 by 2 matrices of blocks of `Size` lanes, and swaps the off-diagonal
  // blocks.
  template <size_t Size, size_t... Lane>
  [[gnu::always_inline]] static void exchange(Row& a, Row& b, std::index_sequence<Lane...>) {
    const Row upper = __builtin_shufflevector(a, b, (Lane & Size ? Count + Lane - Size : Lane)...);
    b = __builtin_shufflevector(a, b, (Lane & Size ? Count + Lane : Lane + Size)...);
    a = upper;
  }

  // Zips row i with row i + Count / 2. Doing so log2(Count) times transposes the block, with
  // instructions that exist for bytes.
  template <size_t... Lane>
  [[gnu::always_inline]] static void zip_rows(Row* rows, std::index_sequence<Lane...>) {
    Row old[Count];  // NOLINT(*-avoid-c-arrays): a template argument would lose the attribute.
#pragma GCC unroll 16
    for (size_t i = 0; i < Count; ++i) old[i] = rows[i];
#pragma GCC unroll 16
    for (size_t i = 0; i < Count / 2; ++i) {
      const Row& a = old[i];
      const Row& b = old[i + Count / 2];
      rows[2 * i] = __builtin_shufflevector(a, b, (Lane / 2 + Lane % 2 * Count)...);
      rows[2 * i + 1] = __builtin_shufflevector(a, b, ((Lane + Count) / 2 + Lane % 2 * Count)...);
    }
  }

  template <size_t Size>
  [[gnu::always_inline]] static void transpose_rows(Row* rows) {
    if constexpr (sizeof(T) < 4) zip_rows(rows, std::make_index_sequence<Count>());
#pragma GCC unroll 16
    for (size_t i = 0; i < Count; ++i) {
      if (sizeof(T) >= 4 && (i & Size) == 0)
        exchange<Size>(rows[i], rows[i | Size], std::make_index_sequence<Count>());
    }
    if constexpr (Size > 1) transpose_rows<Size / 2>(rows);
  }

  [[gnu::always_inline]] static void load_transposed(const T* from, int64_t stride, Row* rows) {
#pragma GCC unroll 16
    for (size_t i = 0; i < Count; ++i, from += stride) std::memcpy(&rows[i], from, sizeof(Row));
    transpose_rows<Count / 2>(rows);
  }

  [[gnu::always_inline]] static void store(const Row* rows, T* to, int64_t stride) {
#pragma GCC unroll 16
    for (size_t i = 0; i < Count; ++i, to += stride) std::memcpy(to, &rows[i], sizeof(Row));
  }

  static void copy_transposed(const T* from, int64_t from_stride, T* to, int64_t to_stride) {
    Row rows[Count];  // NOLINT(*-avoid-c-arrays): a template argument would lose the attribute.
    load_transposed(from, from_stride, rows);
    store(rows, to, to_stride);
  }
};

}  // namespace detail

// Sets to[column][row] = from[row][column]. The two matrices must not overlap.
template <class T, int64_t Count = Lanes<T>::kCount>
void transpose(const T* from, int64_t from_stride, int64_t rows, int64_t columns, T* to,
               int64_t to_stride) {
  if constexpr (Count * sizeof(T) < 16) {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) to[j * to_stride + i] = from[i * from_stride + j];
    }
  } else if (rows < Count || columns < Count) {
    transpose<T, Count / 2>(from, from_stride, rows, columns, to, to_stride);
  } else {
    // The squares of a band together write whole cache lines of `to`.
    constexpr int64_t kBand = std::max<int64_t>(64 / sizeof(T), Count);
    for (int64_t band = 0; band < rows; band += kBand) {
      for (int64_t j = 0; j < columns; j += Count) {
        for (int64_t i = band; i < std::min(rows, band + kBand); i += Count) {
          // The last square along a side overlaps the one before it, so there is no remainder loop.
          const int64_t row = std::min(i, rows - Count);
          const int64_t column = std::min(j, columns - Count);
          detail::Square<T, Count>::copy_transposed(from + row * from_stride + column, from_stride,
                                                    to + column * to_stride + row, to_stride);
        }
      }
    }
  }
}

}  // namespace gs::cpu
