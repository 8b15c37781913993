// `exp` and `tanh` on batches. xsimd's exp overflows early and flushes subnormal results, and its
// tanh works out two approximations.
#pragma once

#include <bit>
#include <utility>

#include "kernels/math/simd/batch.h"

namespace gs::math {
namespace detail {

// The sum of `Terms` terms x^i / (first + i)!, taken two at a time to keep the chain short.
template <int First, int Terms, class T>
inline Batch<T> exp_series(Batch<T> x, Batch<T> squared) {
  const Batch<T> two = multiply_add(x, Batch<T>(kInverseFactorial<T, First + 1>),
                                    Batch<T>(kInverseFactorial<T, First>));
  if constexpr (Terms == 2) {
    return two;
  } else {
    return multiply_add(squared, exp_series<First + 2, Terms - 2>(x, squared), two);
  }
}

// The two parts of exp(x) = power * (1 + rest), for an x within the limit.
template <class T>
inline std::pair<Batch<T>, Batch<T>> exp_parts(Batch<T> x) {
  using B = Batch<T>;
  using Limits = std::numeric_limits<T>;
  constexpr bool kSingle = std::same_as<T, float>;
  // log(2) in two parts. A multiple of the first is exact.
  constexpr T kHigh = kSingle ? 0x1.62ep-1 : 0x1.62e42feep-1;
  constexpr T kLow = kSingle ? std::numbers::ln2 - kHigh : 0x1.a39ef35793c76p-33;
  // Adding this rounds to an integer, and leaves its biased exponent in the last bits.
  const B shifter(T(1.5) / Limits::epsilon() + (Limits::max_exponent - 1));
  const B shifted = multiply_add(x, B(std::numbers::log2e_v<T>), shifter);
  const B k = shifted - shifter;
  const B r = multiply_add(k, B(-kLow), multiply_add(k, B(-kHigh), x));
  const B squared = r * r;
  const auto power = std::bit_cast<xsimd::as_integer_t<B>>(shifted) << (Limits::digits - 1);
  const B series = exp_series<2, (kSingle ? 6 : 12)>(r, squared);
  return {std::bit_cast<B>(power), multiply_add(squared, series, r)};
}

}  // namespace detail

template <class T>
inline Batch<T> exp(Batch<T> x) {
  const auto [power, rest] = detail::exp_parts(x);
  const Batch<T> within = multiply_add(power, rest, power);
  const Mask<T> beyond = Batch<T>(detail::kExpLimit<T>) < abs(x);
  if (!xsimd::any(beyond)) [[likely]]
    return within;
  // Far below the subnormal numbers, where masked logits lie, zero is right.
  const Mask<T> is_zero = x < Batch<T>(std::same_as<T, float> ? -104 : -746);
  return detail::patched<T>(where(is_zero, Batch<T>(T(0)), within), beyond & ~is_zero, exp<T>, x);
}

// As expm1(2x) / (expm1(2x) + 2), in which no digits cancel.
template <class T>
inline Batch<T> tanh(Batch<T> x) {
  const Batch<T> size = abs(x);
  const Batch<T> saturated(T(20));
  const auto [power, rest] = detail::exp_parts(where(saturated < size, saturated, size) * T(2));
  const Batch<T> less_one = multiply_add(power, rest, power - T(1));
  return (less_one / (less_one + T(2))) | (x ^ size);
}

}  // namespace gs::math
