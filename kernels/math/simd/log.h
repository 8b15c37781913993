// `log` and `log1p` on batches. Those of xsimd take twice as long.
#pragma once

#include <bit>
#include <cstring>

#include "kernels/math/simd/batch.h"

namespace gs::math {
namespace detail {

// Sums 2 x^i / (First + 2i) for i below `Terms`, as in the series of atanh.
template <int First, int Terms, class T>
inline Batch<T> atanh_series(Batch<T> x, Batch<T> squared) {
  const Batch<T> two = multiply_add(x, Batch<T>(T(2) / (First + 2)), Batch<T>(T(2) / First));
  if constexpr (Terms == 2) {
    return two;
  } else {
    return multiply_add(squared, atanh_series<First + 4, Terms - 2>(x, squared), two);
  }
}

// The integer k for which x / 2^k lies between the roots of 1/2 and 2, and 2^-k. x must be
// positive, and below kLogLimit and above its inverse.
template <class T>
inline std::pair<Batch<T>, Batch<T>> nearest_power(Batch<T> x) {
  using Limits = std::numeric_limits<T>;
  using Word = std::conditional_t<std::same_as<T, float>, uint32_t, uint64_t>;
  using Words [[gnu::vector_size(sizeof x)]] = Word;
  constexpr int kShift = Limits::digits - 1;
  constexpr T kBias = Limits::max_exponent - 1;
  // The lowest bit of this number is worth 1, so an exponent that is put there reads as itself.
  constexpr T kInteger = 1 / Limits::epsilon();
  constexpr auto kOne = std::bit_cast<Word>(T(1));
  constexpr Word kOffset = kOne - std::bit_cast<Word>(std::numbers::sqrt2_v<T> / 2);
  Words bits;
  std::memcpy(&bits, &x, sizeof x);
  const Words exponent = (bits + kOffset) >> kShift;
  const Words biased = exponent | std::bit_cast<Word>(kInteger);
  const Words inverse = 2 * kOne - (exponent << kShift);
  return {std::bit_cast<Batch<T>>(biased) - Batch<T>(kInteger + kBias),
          std::bit_cast<Batch<T>>(inverse)};
}

template <class T>
inline constexpr T kLogLimit = std::same_as<T, float> ? 0x1p125 : 0x1p1021;

// Computes log(2^k (1 + f)), where log(1 + f) = 2 atanh(s) for s = f / (2 + f). As 2s = f - s f,
// that is f less a small correction, whose rounding errors are small too.
template <class T>
inline Batch<T> log_of_parts(Batch<T> k, Batch<T> f) {
  using B = Batch<T>;
  constexpr bool kSingle = std::same_as<T, float>;
  // log(2) is split in two parts, so that k times the first is exact.
  constexpr T kHigh = kSingle ? 0x1.62ep-1 : 0x1.62e42feep-1;
  constexpr T kLow = kSingle ? std::numbers::ln2 - kHigh : 0x1.a39ef35793c76p-33;
  const B s = f / (f + B(T(2)));
  const B squared = s * s;
  const B rest =
      multiply_add(squared, atanh_series<3, (kSingle ? 4 : 10)>(squared, squared * squared), -f);
  return multiply_add(k, B(kHigh), f + multiply_add(s, rest, k * B(kLow)));
}

}  // namespace detail

template <class T>
inline Batch<T> log(Batch<T> x) {
  using B = Batch<T>;
  const auto [k, inverse] = detail::nearest_power(x);
  const Mask<T> within = (B(1 / detail::kLogLimit<T>) < x) & (x < B(detail::kLogLimit<T>));
  const B fast = detail::log_of_parts(k, multiply_add(x, inverse, B(T(-1))));
  return detail::with_fallback<T>(fast, ~within, log<T>, x);
}

// It scales x before it adds the 1, so that a small x loses no digits.
template <class T>
inline Batch<T> log1p(Batch<T> x) {
  using B = Batch<T>;
  const auto [k, inverse] = detail::nearest_power(x + B(T(1)));
  const Mask<T> within = (B(T(-1)) < x) & (x < B(detail::kLogLimit<T>));
  const B fast = detail::log_of_parts(k, multiply_add(x, inverse, inverse - B(T(1))));
  return detail::with_fallback<T>(detail::keep_signed_zeros(x, fast), ~within, log1p<T>, x);
}

}  // namespace gs::math
