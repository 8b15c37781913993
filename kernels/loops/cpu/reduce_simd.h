// SIMD reductions over contiguous rows, with pairwise summation.
#pragma once

#include <bit>
#include <utility>

#include "kernels/math/simd/batch.h"
// This must come after batch.h, because it calls the overloads for batches that are declared there.
#include "kernels/math/combine.h"

namespace gs::cpu {

// A longer row is split in two, so that the rounding error grows with the logarithm of its length.
inline constexpr int64_t kPairwiseLength = 2048;

// Reduces a vector to one value. It combines each lane with the one half a vector away, then with
// the one a quarter away, and so on.
template <class Op, class T, size_t Distance = Lanes<T>::kCount / 2>
[[gnu::always_inline]] inline T reduce_lanes(typename Lanes<T>::Value value) {
  if constexpr (Lanes<T>::kCount == 1) {
    return value;
  } else {
    // This uses the compiler's vector extension, because xsimd's shuffles differ between its
    // versions.
    using Vector [[gnu::vector_size(sizeof value)]] = T;
    const auto lanes = std::bit_cast<Vector>(value);
    if constexpr (Distance == 0) {
      return lanes[0];
    } else {
      const Vector others = [&]<size_t... Lane>(std::index_sequence<Lane...>) {
        return __builtin_shufflevector(lanes, lanes, (Lane ^ Distance)...);
      }
      (std::make_index_sequence<Lanes<T>::kCount>());
      return reduce_lanes<Op, T, Distance / 2>(
          Op::combine(value, std::bit_cast<decltype(value)>(others)));
    }
  }
}

// Reduces a row with four vector accumulators, which hide the latency of the operation.
template <class Op, class T>
[[gnu::always_inline]] inline T reduce_short_row(const T* row, int64_t length) {
  using L = Lanes<T>;
  T result = Op::template kIdentity<T>;
  int64_t i = 0;
  if (length >= L::kCount) {
    typename L::Value a(result);
    auto b = a;
    auto c = a;
    auto d = a;
    for (; i + 8 * L::kCount <= length; i += 8 * L::kCount) {
      const auto pair = [&](int64_t j) {
        return Op::combine(L::load(row + i + j * L::kCount),
                           L::load(row + i + (j + 1) * L::kCount));
      };
      a = Op::combine(a, pair(0));
      b = Op::combine(b, pair(2));
      c = Op::combine(c, pair(4));
      d = Op::combine(d, pair(6));
    }
    for (; i + L::kCount <= length; i += L::kCount) a = Op::combine(a, L::load(row + i));
    result = reduce_lanes<Op, T>(Op::combine(Op::combine(a, b), Op::combine(c, d)));
  }
  for (; i < length; ++i) result = Op::combine(result, row[i]);
  return result;
}

// Reduces a row of any length, pairwise.
template <class Op, class T>
T reduce_row(const T* row, int64_t length) {
  if (length <= kPairwiseLength) return reduce_short_row<Op>(row, length);
  const int64_t half = (length / 2 + 63) & -64;
  return Op::combine(reduce_row<Op>(row, half), reduce_row<Op>(row + half, length - half));
}

// Reduces each of `rows` consecutive rows to one element of `to`.
template <class Op, class T>
void reduce_each_row(const T* from, int64_t rows, int64_t length, T* to) {
  for (int64_t i = 0; i < rows; ++i, from += length) {
    to[i] = length <= kPairwiseLength ? reduce_short_row<Op>(from, length)
                                      : reduce_row<Op>(from, length);
  }
}

}  // namespace gs::cpu
