// The formula language's primitives on xsimd batches (SIMD vectors), for the instruction set being
// compiled. Where xsimd's function is inexact, or wrong for special values, ours falls back on libm
// for those lanes. The most used have files of their own: exp.h, log.h and erf.h.
// The least used are in rare.h.
#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <limits>
#include <numbers>
#include <xsimd/xsimd.hpp>

#include "kernels/math/scalar.h"

namespace gs::math {

template <class T>
using Batch = xsimd::batch<T>;
template <class T>
using Mask = xsimd::batch_bool<T>;

// Returns x * y + z, as one fused instruction where there is one. xsimd 8 does not use AVX-512's.
template <class T>
[[gnu::always_inline]] inline Batch<T> multiply_add(Batch<T> x, Batch<T> y, Batch<T> z) {
#ifdef __AVX512F__
  // NOLINTBEGIN(portability-simd-intrinsics)
  if constexpr (std::same_as<T, float>) return _mm512_fmadd_ps(x, y, z);
  if constexpr (std::same_as<T, double>) return _mm512_fmadd_pd(x, y, z);
    // NOLINTEND(portability-simd-intrinsics)
#else
  return xsimd::fma(x, y, z);
#endif
}

// Picks x where c is set, and y elsewhere.
template <class T>
[[gnu::always_inline]] inline Batch<T> where(Mask<T> c, Batch<T> x, Batch<T> y) {
#if defined(__AVX2__) && !defined(__AVX512F__) && !defined(__clang__)
  // For the intrinsic, GCC 12 compares the mask with zero once more before it blends.
  const auto is_zero = [](Batch<T> value) {
    using Words [[gnu::vector_size(sizeof value)]] = int64_t;
    const auto bits = std::bit_cast<Words>(value);
    const auto any = bits[0] | bits[1] | bits[2] | bits[3];
    return __builtin_constant_p(any) && any == 0;
  };
  if (is_zero(y)) return x & Batch<T>(c.data);
  if (is_zero(x)) return y & Batch<T>((~c).data);
  asm("vblendvps %3, %2, %1, %0" : "=x"(y.data) : "x"(y.data), "xm"(x.data), "x"(c.data));
  return y;
#else
  return xsimd::select(c, x, y);
#endif
}

namespace detail {

// Applies a scalar function to each lane.
template <class T>
[[gnu::noinline]] Batch<T> map_lanes(T (*function)(T), Batch<T> x) {
  std::array<T, Batch<T>::size> lanes{};
  x.store_unaligned(lanes.data());
  for (T& lane : lanes) lane = function(lane);
  return Batch<T>::load_unaligned(lanes.data());
}

template <class T>
[[gnu::noinline]] Batch<T> map_lanes(T (*function)(T, T), Batch<T> x, Batch<T> y) {
  std::array<T, Batch<T>::size> xs{};
  std::array<T, Batch<T>::size> ys{};
  x.store_unaligned(xs.data());
  y.store_unaligned(ys.data());
  for (size_t i = 0; i < xs.size(); ++i) xs[i] = function(xs[i], ys[i]);
  return Batch<T>::load_unaligned(xs.data());
}

// Returns `fast`, but with `exact(x)` in the lanes where `suspect` is set. The choice is made for
// each lane, so that a lane's result never depends on its neighbours.
template <class T>
[[gnu::always_inline]] inline Batch<T> with_fallback(Batch<T> fast, Mask<T> suspect, T (*exact)(T),
                                                     Batch<T> x) {
  if (!xsimd::any(suspect)) [[likely]]
    return fast;
  return xsimd::select(suspect, map_lanes(exact, x), fast);
}

template <class T, int N>
inline constexpr T kInverseFactorial = [] {
  double factorial = 1;
  for (int i = 2; i <= N; ++i) factorial *= i;
  return static_cast<T>(1 / factorial);
}();

// Returns `result`, but `x` itself where that is zero, so that f(-0.0) is -0.0.
template <class T>
inline Batch<T> keep_signed_zeros(Batch<T> x, Batch<T> result) {
  return where(x == Batch<T>(T(0)), x, result);
}

// Up to this magnitude of x, exp(x) neither overflows nor is subnormal.
template <class T>
inline constexpr T kExpLimit = std::same_as<T, float> ? 87 : 708;

}  // namespace detail

// clang-format off
template <class T> inline Mask<T> equal(Batch<T> x, Batch<T> y) { return x == y; }
template <class T> inline Mask<T> not_equal(Batch<T> x, Batch<T> y) { return ~(x == y); }
template <class T> inline Mask<T> less_than(Batch<T> x, Batch<T> y) { return x < y; }
template <class T> inline Mask<T> less_equal(Batch<T> x, Batch<T> y) { return x <= y; }
template <class T> inline Mask<T> greater_than(Batch<T> x, Batch<T> y) { return y < x; }
template <class T> inline Mask<T> greater_equal(Batch<T> x, Batch<T> y) { return y <= x; }
template <class T> inline Mask<T> logical_and(Mask<T> x, Mask<T> y) { return x & y; }
template <class T> inline Mask<T> logical_or(Mask<T> x, Mask<T> y) { return x | y; }
template <class T> inline Mask<T> logical_xor(Mask<T> x, Mask<T> y) { return (x | y) & ~(x & y); }
template <class T> inline Mask<T> logical_not(Mask<T> x) { return ~x; }

template <class T> inline Batch<T> neg(Batch<T> x) { return x ^ Batch<T>(T(-0.0)); }
template <class T> inline Batch<T> divide(Batch<T> x, Batch<T> y) { return x / y; }
#ifdef __AVX512F__  // The instruction gives y if either is NaN, and the mask keeps a NaN in x.
// NOLINTBEGIN(portability-simd-intrinsics)
inline Batch<float> maximum(Batch<float> x, Batch<float> y) { return _mm512_mask_max_ps(x, equal(x, x), x, y); }
inline Batch<float> minimum(Batch<float> x, Batch<float> y) { return _mm512_mask_min_ps(x, equal(x, x), x, y); }
// NOLINTEND(portability-simd-intrinsics)
#elif defined(__AVX2__)  // The compiler folds these comparisons of constants, and not xsimd's.
// NOLINTBEGIN(portability-simd-intrinsics)
inline Mask<float> equal(Batch<float> x, Batch<float> y) { return __m256(x.data == y.data); }
inline Mask<float> not_equal(Batch<float> x, Batch<float> y) { return __m256(x.data != y.data); }
inline Batch<float> maximum(Batch<float> x, Batch<float> y) { return where(not_equal(x, x), x, Batch<float>(_mm256_max_ps(x, y))); }
inline Batch<float> minimum(Batch<float> x, Batch<float> y) { return where(not_equal(x, x), x, Batch<float>(_mm256_min_ps(x, y))); }
// NOLINTEND(portability-simd-intrinsics)
#endif
template <class T> inline Batch<T> maximum(Batch<T> x, Batch<T> y) { return where((y < x) | not_equal(x, x), x, y); }
template <class T> inline Batch<T> minimum(Batch<T> x, Batch<T> y) { return where((x < y) | not_equal(x, x), x, y); }
template <class T> inline Batch<T> abs(Batch<T> x) { return xsimd::abs(x); }
template <class T> inline Batch<T> sqrt(Batch<T> x) { return xsimd::sqrt(x); }
template <class T> inline Batch<T> atan(Batch<T> x) { return xsimd::atan(x); }

#if defined(__SSE2__) && !defined(__SSE4_1__)  // No rounding instructions.
template <class T> Batch<T> floor(Batch<T> x) { return detail::map_lanes<T>(floor<T>, x); }
template <class T> Batch<T> ceil(Batch<T> x) { return detail::map_lanes<T>(ceil<T>, x); }
template <class T> Batch<T> round(Batch<T> x) { return detail::map_lanes<T>(round<T>, x); }
template <class T> Batch<T> trunc(Batch<T> x) { return detail::map_lanes<T>(trunc<T>, x); }
#else
template <class T> inline Batch<T> floor(Batch<T> x) { return xsimd::floor(x); }
template <class T> inline Batch<T> ceil(Batch<T> x) { return xsimd::ceil(x); }
template <class T> inline Batch<T> round(Batch<T> x) { return xsimd::nearbyint(x); }
template <class T> inline Batch<T> trunc(Batch<T> x) { return xsimd::trunc(x); }
#endif
// clang-format on

template <class T>
inline Batch<T> expm1(Batch<T> x) {
  const Batch<T> fast = detail::keep_signed_zeros(x, xsimd::expm1(x));
  return detail::with_fallback<T>(fast, ~(x < Batch<T>(detail::kExpLimit<T>)), expm1<T>, x);
}

}  // namespace gs::math

namespace gs::cpu {

// The register type of a CPU loop over an element type. `kCount` is its number of lanes. packed.h
// has those of integers.
template <class T>
struct Lanes {
  using Value = math::Batch<T>;
  static constexpr int64_t kCount = Value::size;
  static Value load(const T* from) { return Value::load_unaligned(from); }
  static void store(T* to, Value value) { value.store_unaligned(to); }
};

}  // namespace gs::cpu
