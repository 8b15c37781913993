// The formula language's primitives on xsimd batches (SIMD vectors), for the instruction set being
// compiled. Where xsimd's function is inexact, or wrong for special values, ours falls back on libm
// for those lanes. The most used have files of their own: exp.h, log.h and erf.h.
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

// Sums (-1)^i squared^i / (First + 2i)! for i below `Terms`, as in the Taylor series of sin and
// cos.
template <int First, int Terms, class T>
[[gnu::always_inline]] inline Batch<T> alternating_series(Batch<T> squared) {
  constexpr T kCoefficient = kInverseFactorial<T, First>;
  if constexpr (Terms == 1) {
    return Batch<T>(kCoefficient);
  } else {
    return Batch<T>(kCoefficient) - squared * alternating_series<First + 2, Terms - 1>(squared);
  }
}

// Computes sin(x + quarters * pi / 2) by Cody-Waite range reduction and a Taylor series. xsimd's
// sine chooses its method by the largest lane, and loses the last bits near a root.
template <class T>
inline Batch<T> shifted_sine(Batch<T> x, T quarters, T (*exact)(T)) {
  using B = Batch<T>;
  constexpr bool kSingle = std::same_as<T, float>;
  // pi / 2 is split in three parts. Below the limit, k times either of the first two is exact.
  constexpr T kLimit = kSingle ? 0x1p12 : 0x1p19;
  constexpr T kHigh = kSingle ? 0x1.92p0 : 0x1.921fb544p0;
  constexpr T kMiddle = kSingle ? 0x1.fb4p-12 : 0x42d18469p-64;
  constexpr T kLow = kSingle ? 0x1.4442d18p-24 : 0x898cc51701b839a2p-128;
  constexpr int kTerms = kSingle ? 5 : 8;
  const B no_fraction(T(1.5) / std::numeric_limits<T>::epsilon());
  const auto nearest = [&](B value) { return (value + no_fraction) - no_fraction; };

  const B k = nearest(x * B(2 * std::numbers::inv_pi_v<T>));
  const B r = x - k * B(kHigh) - k * B(kMiddle) - k * B(kLow);
  const B squared = r * r;
  const B sine = r - r * squared * alternating_series<3, kTerms>(squared);
  const B cosine = B(T(1)) - squared * alternating_series<2, kTerms>(squared);

  const B turns = (k + B(quarters)) * B(T(0.25));
  const B phase = turns - nearest(turns);  // It is 0, +-1/4 or +-1/2.
  const B size = xsimd::select(xsimd::abs(phase) == B(T(0.25)), cosine, sine);
  const B value = xsimd::select((phase < B(T(0))) | (phase == B(T(0.5))), -size, size);
  const Mask<T> cancelled = xsimd::abs(r) < xsimd::abs(x) * B(T(0x1p-21));
  return with_fallback(value, cancelled | ~(xsimd::abs(x) < B(kLimit)), exact, x);
}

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

template <class T> Batch<T> log2(Batch<T> x) { return detail::map_lanes<T>(log2<T>, x); }
template <class T> Batch<T> log10(Batch<T> x) { return detail::map_lanes<T>(log10<T>, x); }
template <class T> Batch<T> tan(Batch<T> x) { return detail::map_lanes<T>(tan<T>, x); }
template <class T> Batch<T> asin(Batch<T> x) { return detail::map_lanes<T>(asin<T>, x); }
template <class T> Batch<T> acos(Batch<T> x) { return detail::map_lanes<T>(acos<T>, x); }
template <class T> Batch<T> sinh(Batch<T> x) { return detail::map_lanes<T>(sinh<T>, x); }
template <class T> Batch<T> cosh(Batch<T> x) { return detail::map_lanes<T>(cosh<T>, x); }
template <class T> Batch<T> asinh(Batch<T> x) { return detail::map_lanes<T>(asinh<T>, x); }
template <class T> Batch<T> acosh(Batch<T> x) { return detail::map_lanes<T>(acosh<T>, x); }
template <class T> Batch<T> atanh(Batch<T> x) { return detail::map_lanes<T>(atanh<T>, x); }
template <class T> Batch<T> erfc(Batch<T> x) { return detail::map_lanes<T>(erfc<T>, x); }
template <class T> Batch<T> atan2(Batch<T> x, Batch<T> y) { return detail::map_lanes<T>(atan2<T>, x, y); }
template <class T> Batch<T> hypot(Batch<T> x, Batch<T> y) { return detail::map_lanes<T>(hypot<T>, x, y); }
template <class T> Batch<T> remainder(Batch<T> x, Batch<T> y) { return detail::map_lanes<T>(remainder<T>, x, y); }
template <class T> Batch<T> floor_divide(Batch<T> x, Batch<T> y) { return detail::map_lanes<T>(floor_divide<T>, x, y); }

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

template <class T>
Batch<T> sin(Batch<T> x) {
  return detail::keep_signed_zeros(x, detail::shifted_sine<T>(x, 0, sin<T>));
}

template <class T>
Batch<T> cos(Batch<T> x) {
  return detail::shifted_sine<T>(x, 1, cos<T>);
}

// Gives the same results as the scalar `pow`, and stays vectorized for the exponents 1, 2 and 3.
template <class T>
inline Batch<T> pow(Batch<T> x, Batch<T> y) {
  const auto is = [&](T exponent) {
    const T first = y.data[0];
    // A formula's constants are the same in all lanes, so their test takes no instruction.
    return first == exponent && (__builtin_constant_p(first) || xsimd::all(y == Batch<T>(first)));
  };
  if (is(2)) return x * x;
  if (is(1)) return x;
  if (is(3)) return x * x * x;
  return detail::map_lanes<T>(pow<T>, x, y);
}

}  // namespace gs::math

namespace gs::cpu {

// The register type of a CPU loop over a compute type: a batch for floats, and a scalar for
// int64_t. `kCount` is its number of lanes.
template <class T>
struct Lanes {
  using Value = math::Batch<T>;
  static constexpr int64_t kCount = Value::size;
  static Value load(const T* from) { return Value::load_unaligned(from); }
  static void store(T* to, Value value) { value.store_unaligned(to); }
};

template <>
struct Lanes<int64_t> {
  using Value = int64_t;
  static constexpr int64_t kCount = 1;
  static Value load(const int64_t* from) { return *from; }
  static void store(int64_t* to, Value value) { *to = value; }
};

}  // namespace gs::cpu
