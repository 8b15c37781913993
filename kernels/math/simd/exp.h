// `exp` and `tanh` on batches. xsimd's exp overflows too early and flushes subnormal results to
// zero, and its tanh evaluates two approximations for each element.
#pragma once

#include <bit>
#include <utility>

#include "kernels/math/simd/batch.h"

namespace gs::math {
namespace detail {

// Sums x^i / (First + i)! for i below `Terms`. Taking two terms at a time halves the chain of
// dependent instructions.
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

// Returns {power, rest} such that exp(x) = power * (1 + rest), where `power` is a power of two. |x|
// must be at most kExpLimit.
template <class T>
inline std::pair<Batch<T>, Batch<T>> exp_parts(Batch<T> x) {
  using B = Batch<T>;
  using Limits = std::numeric_limits<T>;
  constexpr bool kSingle = std::same_as<T, float>;
  // log(2) is split in two parts, so that k times the first is exact.
  constexpr T kHigh = kSingle ? 0x1.62ep-1 : 0x1.62e42feep-1;
  constexpr T kLow = kSingle ? std::numbers::ln2 - kHigh : 0x1.a39ef35793c76p-33;
  // Adding this rounds to an integer k, and leaves the biased exponent of 2^k in the lowest bits.
  const B shifter(T(1.5) / Limits::epsilon() + (Limits::max_exponent - 1));
  const B shifted = multiply_add(x, B(std::numbers::log2e_v<T>), shifter);
  const B k = shifted - shifter;
  const B r = multiply_add(k, B(-kLow), multiply_add(k, B(-kHigh), x));
  const B squared = r * r;
  const auto power = std::bit_cast<xsimd::as_integer_t<B>>(shifted) << (Limits::digits - 1);
  const B series = exp_series<2, (kSingle ? 6 : 12)>(r, squared);
  return {std::bit_cast<B>(power), multiply_add(squared, series, r)};
}

// Returns `within`, but with the lanes beyond kExpLimit put right. Masked logits and the tails of a
// softmax lie there, so this has no slow path. It takes a power of e out of such an exponent.
template <class T>
[[gnu::noinline]] Batch<T> exp_beyond_limit(Batch<T> x, Batch<T> within) {
  using B = Batch<T>;
  constexpr bool kSingle = std::same_as<T, float>;
  constexpr T kStep = kSingle ? 64 : 512;
  constexpr T kUp = kSingle ? 6.235149080811617e27 : 2.2844135865397565e222;
  constexpr T kDown = kSingle ? 1.603810890548638e-28 : 4.377491037053051e-223;
  const Mask<T> beyond = B(kExpLimit<T>) < abs(x);
  const Mask<T> is_zero = x < B(kSingle ? -104 : -746);
  if (!xsimd::any(beyond & ~is_zero)) return where(is_zero, B(T(0)), within);
  const Mask<T> is_small = x < B(T(0));
  const B nearer = where(is_small, x + kStep, where(x < B(2 * kStep), x - kStep, B(kStep)));
  const auto [power, rest] = exp_parts(where(beyond & ~is_zero, nearer, B(T(0))));
  const B scaled = multiply_add(power, rest, power) * where(is_small, B(kDown), B(kUp));
  return where(is_zero, B(T(0)), where(beyond, scaled, within));
}

}  // namespace detail

template <class T>
inline Batch<T> exp(Batch<T> x) {
  const auto [power, rest] = detail::exp_parts(x);
  const Batch<T> within = multiply_add(power, rest, power);
  const Mask<T> beyond = Batch<T>(detail::kExpLimit<T>) < abs(x);
  if (!xsimd::any(beyond)) [[likely]]
    return within;
  return detail::exp_beyond_limit(x, within);
}

// Computes tanh(x) as expm1(2x) / (expm1(2x) + 2), which has no cancellation near zero.
template <class T>
inline Batch<T> tanh(Batch<T> x) {
  const Batch<T> size = abs(x);
  const Batch<T> saturated(T(20));
  const auto [power, rest] = detail::exp_parts(where(saturated < size, saturated, size) * T(2));
  const Batch<T> less_one = multiply_add(power, rest, power - T(1));
  return (less_one / (less_one + T(2))) | (x ^ size);
}

}  // namespace gs::math
