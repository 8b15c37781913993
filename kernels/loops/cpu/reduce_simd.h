// SIMD reductions over contiguous rows, with pairwise summation.
#pragma once

#include <bit>
#include <utility>

#include "kernels/math/simd/half.h"
#include "kernels/math/simd/packed.h"
// This must come last, because it calls the overloads for vectors that the others declare.
#include "kernels/math/combine.h"

namespace gs::cpu {

// A longer row is split in two, so that the rounding error grows with the logarithm of its length.
inline constexpr int64_t kPairwiseLength = 2048;

// The type in which elements that are stored as `S` are reduced.
template <class S>
using Accumulator = std::conditional_t<std::same_as<S, BFloat16>, float, S>;

// Applies the operation's `lift`, if it has one. That turns an element into a term.
template <class Op>
[[gnu::always_inline]] inline auto lifted(auto value) {
  if constexpr (requires { Op::lift(value); }) {
    return Op::lift(value);
  } else {
    return value;
  }
}

// These load a vector of terms, and a single one.
template <class Op, class S>
[[gnu::always_inline]] inline auto load_terms(const S* from) {
  if constexpr (std::same_as<S, BFloat16>) {
    return lifted<Op>(math::load_widened(from));
  } else {
    return lifted<Op>(Lanes<S>::load(from));
  }
}

template <class Op, class S>
[[gnu::always_inline]] inline Accumulator<S> load_term(const S* from) {
  return lifted<Op>(convert<Accumulator<S>>(*from));
}

// Reduces a vector to one value. It combines each lane with the one half a vector away, then with
// the one a quarter away, and so on.
template <class Op, class T, size_t Distance = Lanes<T>::kCount / 2>
[[gnu::always_inline]] inline T reduce_lanes(typename Lanes<T>::Value value) {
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

// Reduces a row with four vector accumulators, which hide the latency of the operation.
template <class Op, class S, class T = Accumulator<S>>
[[gnu::always_inline]] inline T reduce_short_row(const S* row, int64_t length) {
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
        return Op::combine(load_terms<Op>(row + i + j * L::kCount),
                           load_terms<Op>(row + i + (j + 1) * L::kCount));
      };
      a = Op::combine(a, pair(0));
      b = Op::combine(b, pair(2));
      c = Op::combine(c, pair(4));
      d = Op::combine(d, pair(6));
    }
    for (; i + L::kCount <= length; i += L::kCount) a = Op::combine(a, load_terms<Op>(row + i));
    result = reduce_lanes<Op, T>(Op::combine(Op::combine(a, b), Op::combine(c, d)));
  }
  for (; i < length; ++i) result = Op::combine(result, load_term<Op>(row + i));
  return result;
}

// Reduces a row of any length, pairwise.
template <class Op, class S, class T = Accumulator<S>>
T reduce_row(const S* row, int64_t length) {
  if (length <= kPairwiseLength) return reduce_short_row<Op>(row, length);
  const int64_t half = (length / 2 + 63) & -64;
  return Op::combine(reduce_row<Op>(row, half), reduce_row<Op>(row + half, length - half));
}

// Reduces each of `rows` consecutive rows to one element of `to`.
template <class Op, class S, class T = Accumulator<S>>
void reduce_each_row(const S* from, int64_t rows, int64_t length, T* to) {
  for (int64_t i = 0; i < rows; ++i, from += length) {
    to[i] = length <= kPairwiseLength ? reduce_short_row<Op>(from, length)
                                      : reduce_row<Op>(from, length);
  }
}

}  // namespace gs::cpu
