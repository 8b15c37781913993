// The GEMM micro-kernel, compiled for every tile size.
#include "kernels/matmul/micro_kernel_simd.h"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/math/simd/half.h"

namespace gs::cpu {
namespace {

// Adds the products of both bfloat16 elements of each lane.
[[gnu::always_inline]] inline math::Batch<float> add_pair_products(math::Batch<float> a,
                                                                   math::Batch<float> b,
                                                                   math::Batch<float> sum) {
#ifdef __AVX512F__
  // It is written in assembly so that the module needs no flag that most AVX-512 processors lack.
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum.data) : "v"(a.data), "v"(b.data));
  return sum;
#else
  const auto x = std::bit_cast<math::Pairs>(a);
  const auto y = std::bit_cast<math::Pairs>(b);
  return math::multiply_add(math::even_elements(x), math::even_elements(y),
                            math::multiply_add(math::odd_elements(x), math::odd_elements(y), sum));
#endif
}

template <class T, bool OfPairs, int64_t Rows, int64_t Vectors>
void multiply(const Tile<T>& tile) {
  using L = Lanes<T>;
  using Value = typename L::Value;
  std::array<const T*, Rows> a;
  std::array<Value, Rows * Vectors> sums;
#pragma GCC unroll 8
  for (int64_t i = 0; i < Rows; ++i) {
    a[i] = tile.a + tile.a_rows[i];
    asm("" : "+r"(a[i]));
#pragma GCC unroll 4
    for (int64_t j = 0; j < Vectors; ++j) {
      sums[i * Vectors + j] = Value(T(0));
      __builtin_prefetch(tile.c + i * tile.c_stride + j * L::kCount, 1, 2);
    }
  }
  const int64_t* const a_columns = tile.a_columns + tile.depth;
  const int64_t* const b_rows = tile.b_rows + tile.depth;
  const T* const first = tile.b;
  int64_t l = -tile.depth;  // Counting up to zero saves a comparison.
  do {
    const T* row = first + b_rows[l];
    int64_t column = a_columns[l];
    // The empty asm keeps the compiler from computing a separate address for each load.
    asm("" : "+r"(row), "+r"(column));
    std::array<Value, Vectors> b;
#pragma GCC unroll 4
    for (int64_t j = 0; j < Vectors; ++j) b[j] = L::load(row + j * L::kCount);
#pragma GCC unroll 8
    for (int64_t i = 0; i < Rows; ++i) {
      const Value factor(a[i][column]);
#pragma GCC unroll 4
      for (int64_t j = 0; j < Vectors; ++j) {
        Value& sum = sums[i * Vectors + j];
        if constexpr (OfPairs) {
          sum = add_pair_products(factor, b[j], sum);
        } else {
          sum = math::multiply_add(factor, b[j], sum);
        }
      }
    }
  } while (++l != 0);
  const T* start = tile.start;
  T* c = tile.c;
  const int64_t start_stride = tile.start_stride;
  const int64_t c_stride = tile.c_stride;
  if (start != nullptr) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < Rows; ++i, start += start_stride) {
#pragma GCC unroll 4
      for (int64_t j = 0; j < Vectors; ++j) sums[i * Vectors + j] += L::load(start + j * L::kCount);
    }
  }
#pragma GCC unroll 8
  for (int64_t i = 0; i < Rows; ++i, c += c_stride) {
#pragma GCC unroll 4
    for (int64_t j = 0; j < Vectors; ++j) L::store(c + j * L::kCount, sums[i * Vectors + j]);
  }
}

// Returns the table of the micro-kernels for all numbers of rows and vectors.
template <class T, bool OfPairs, int64_t... Index>
constexpr auto by_size(std::integer_sequence<int64_t, Index...> /*indices*/) {
  return std::array{multiply<T, OfPairs, Index / kTileVectors + 1, Index % kTileVectors + 1>...};
}

// Picks the micro-kernel for a tile's size. A tile that ends in a partial vector goes through a
// buffer.
template <class T, bool OfPairs = false>
void multiply_any(const Tile<T>& tile, int64_t rows, int64_t columns) {
  static constexpr auto kBySize =
      by_size<T, OfPairs>(std::make_integer_sequence<int64_t, kTileRows * kTileVectors>());
  const auto run = kBySize[(rows - 1) * kTileVectors + (columns - 1) / Lanes<T>::kCount];
  if (columns % Lanes<T>::kCount == 0) return run(tile);

  alignas(64) std::array<T, kTileRows * kTileColumns<T>> whole;
  Tile<T> wider = tile;
  wider.start = nullptr;
  wider.c = whole.data();
  wider.c_stride = kTileColumns<T>;
  run(wider);
  for (int64_t i = 0; i < rows; ++i) {
    const T* const sums = whole.data() + i * kTileColumns<T>;
    T* const c = tile.c + i * tile.c_stride;
    if (tile.start == nullptr) {
      std::copy_n(sums, columns, c);
    } else {
      const T* const start = tile.start + i * tile.start_stride;
      for (int64_t j = 0; j < columns; ++j) c[j] = sums[j] + start[j];
    }
  }
}

}  // namespace

void micro_kernel(const Tile<float>& tile, int64_t rows, int64_t columns) {
  multiply_any(tile, rows, columns);
}

void pair_micro_kernel(const Tile<float>& tile, int64_t rows, int64_t columns) {
  multiply_any<float, true>(tile, rows, columns);
}

void micro_kernel(const Tile<double>& tile, int64_t rows, int64_t columns) {
  multiply_any(tile, rows, columns);
}

}  // namespace gs::cpu
