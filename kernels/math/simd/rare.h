// The less common primitives on batches. Most come from libmvec, which is within 4 ulp.
#pragma once

#include "kernels/math/libmvec.h"
#include "kernels/math/simd/batch.h"

namespace gs::math {
namespace detail {

// Calls libmvec's function of this name, or else `Scalar` for each lane.
template <auto Scalar, class T, std::same_as<Batch<T>>... More>
[[gnu::noinline]] Batch<T> from_libmvec(const char* name, Batch<T> x, More... more) {
  using Function = decltype(x.data)(decltype(x.data), decltype(more.data)...);
  static auto* const function = reinterpret_cast<Function*>(
      find_vector_function(name, 1 + sizeof...(more), sizeof(T), sizeof x));
  return function != nullptr ? Batch<T>(function(x.data, more.data...))
                             : map_lanes<T>(Scalar, x, more...);
}

template <class T>
using Unary = T (*)(T);
template <class T>
using Binary = T (*)(T, T);

// Returns `fast`, but with `exact(x, y)` in the lanes where `suspect` is set.
template <class T>
inline Batch<T> with_fallback(Batch<T> fast, Mask<T> suspect, Binary<T> exact, Batch<T> x,
                              Batch<T> y) {
  if (!xsimd::any(suspect)) [[likely]]
    return fast;
  return xsimd::select(suspect, map_lanes(exact, x, y), fast);
}

// Where a result is within rounding of an integer that is not huge. The true one may then be that
// integer, as for `log10(1000)`, and programs count on getting it.
template <class T>
inline Mask<T> is_nearly_integer(Batch<T> result) {
  constexpr T kEpsilon = std::numeric_limits<T>::epsilon();
  const Batch<T> shifter(T(1.5) / kEpsilon);
  const Batch<T> gap = abs(result - ((result + shifter) - shifter));
  return (Batch<T>(T(0)) < gap) & (gap < abs(result) * T(4 * kEpsilon));
}

// A division that is truncated and exact, as `fmod`'s is, except in the suspect lanes.
template <class T>
struct Division {
  Division(Batch<T> x, Batch<T> y) : ratio(x / y), quotient(trunc(ratio)) {
    const Batch<T> zero(T(0));
    const Batch<T> sign_of_x = x ^ abs(x);
    rest = multiply_add(neg(quotient), y, x);
    // The ratio may have been rounded up to an integer.
    const Mask<T> overshoots = (rest ^ sign_of_x) < zero;
    rest = where(overshoots, rest + (abs(y) ^ sign_of_x), rest);
    quotient = where(overshoots, quotient - (Batch<T>(T(1)) | (ratio ^ abs(ratio))), quotient);
    rounds_down = (rest ^ (y ^ abs(y))) < zero;
    suspect = ~(abs(ratio) < Batch<T>(T(0.25) / std::numeric_limits<T>::epsilon())) |
              equal(abs(y), Batch<T>(std::numeric_limits<T>::infinity()));
  }

  Batch<T> ratio;
  Batch<T> quotient;
  Batch<T> rest;
  Mask<T> rounds_down;
  Mask<T> suspect;
};

#if defined(__FMA__) || defined(__aarch64__)
inline constexpr bool kHasFusedMultiplyAdd = true;
#else
inline constexpr bool kHasFusedMultiplyAdd = false;
#endif

// `simple_power` of scalar.h.
template <class T>
inline Batch<T> simple_power(Batch<T> x, T y) {
  const Batch<T> one(T(1));
  if (y == 2) return x * x;
  if (y == 1) return x;
  if (y == 3) return x * x * x;
  if (y == -1) return one / x;
  if (y == -2) return (one / x) * (one / x);
  const Batch<T> infinity(std::numeric_limits<T>::infinity());
  const Batch<T> root = where(equal(x, neg(infinity)), infinity, sqrt(x) + Batch<T>(T(0)));
  if (y > 0) return y < 1 ? root : root * abs(x);
  return y > -1 ? one / root : one / root / abs(x);
}

template <class T>
[[gnu::noinline]] Batch<T> any_power(Batch<T> x, Batch<T> y) {
  const Batch<T> result = from_libmvec<Binary<T>(pow<T>)>("pow", x, y);
  const Batch<T> shifter(T(1.5) / std::numeric_limits<T>::epsilon());
  const Batch<T> doubled = y + y;
  const Mask<T> is_half_integer = equal(doubled, (doubled + shifter) - shifter);
  const Mask<T> suspect =
      is_half_integer & ((abs(y) <= Batch<T>(T(3))) | is_nearly_integer(result));
  return with_fallback<T>(result, suspect, pow<T>, x, y);
}

}  // namespace detail

// clang-format off
template <class T> inline Batch<T> log2(Batch<T> x) { return detail::from_libmvec<detail::Unary<T>(log2<T>)>("log2", x); }
template <class T> inline Batch<T> sin(Batch<T> x) { return detail::keep_signed_zeros(x, detail::from_libmvec<detail::Unary<T>(sin<T>)>("sin", x)); }
template <class T> inline Batch<T> cos(Batch<T> x) { return detail::from_libmvec<detail::Unary<T>(cos<T>)>("cos", x); }
template <class T> inline Batch<T> tan(Batch<T> x) { return detail::from_libmvec<detail::Unary<T>(tan<T>)>("tan", x); }
template <class T> inline Batch<T> asin(Batch<T> x) { return detail::from_libmvec<detail::Unary<T>(asin<T>)>("asin", x); }
template <class T> inline Batch<T> acos(Batch<T> x) { return detail::from_libmvec<detail::Unary<T>(acos<T>)>("acos", x); }
template <class T> inline Batch<T> sinh(Batch<T> x) { return detail::from_libmvec<detail::Unary<T>(sinh<T>)>("sinh", x); }
template <class T> inline Batch<T> cosh(Batch<T> x) { return detail::from_libmvec<detail::Unary<T>(cosh<T>)>("cosh", x); }
template <class T> inline Batch<T> asinh(Batch<T> x) { return detail::from_libmvec<detail::Unary<T>(asinh<T>)>("asinh", x); }
template <class T> inline Batch<T> acosh(Batch<T> x) { return detail::from_libmvec<detail::Unary<T>(acosh<T>)>("acosh", x); }
template <class T> inline Batch<T> atanh(Batch<T> x) { return detail::from_libmvec<detail::Unary<T>(atanh<T>)>("atanh", x); }
template <class T> inline Batch<T> erfc(Batch<T> x) { return detail::from_libmvec<detail::Unary<T>(erfc<T>)>("erfc", x); }
template <class T> inline Batch<T> atan2(Batch<T> x, Batch<T> y) { return detail::from_libmvec<detail::Binary<T>(atan2<T>)>("atan2", x, y); }
// clang-format on

template <class T>
inline Batch<T> log10(Batch<T> x) {
  const Batch<T> result = detail::from_libmvec<detail::Unary<T>(log10<T>)>("log10", x);
  return detail::with_fallback<T>(result, detail::is_nearly_integer(result), log10<T>, x);
}

// The plain formula is within 2 ulp, and exact for 3 and 4, unless a square is out of range.
template <class T>
inline Batch<T> hypot(Batch<T> x, Batch<T> y) {
  using Limits = std::numeric_limits<T>;
  const Batch<T> squares = multiply_add(x, x, y * y);
  const Mask<T> is_safe =
      (Batch<T>(Limits::min() / Limits::epsilon()) < squares) & (squares < Batch<T>(Limits::max()));
  const Mask<T> are_zero = equal(abs(x) + abs(y), Batch<T>(T(0)));
  return detail::with_fallback<T>(sqrt(squares), ~(is_safe | are_zero), hypot<T>, x, y);
}

template <class T>
inline Batch<T> remainder(Batch<T> x, Batch<T> y) {
  if (!detail::kHasFusedMultiplyAdd) return detail::map_lanes<T>(remainder<T>, x, y);
  const detail::Division<T> division(x, y);
  const Batch<T> rest = where(division.rounds_down, division.rest + y, division.rest);
  return detail::with_fallback<T>(abs(rest) | (y ^ abs(y)), division.suspect, remainder<T>, x, y);
}

template <class T>
inline Batch<T> floor_divide(Batch<T> x, Batch<T> y) {
  if (!detail::kHasFusedMultiplyAdd) return detail::map_lanes<T>(floor_divide<T>, x, y);
  const detail::Division<T> division(x, y);
  const Batch<T> size = abs(division.quotient);
  const Batch<T> sign = division.ratio ^ abs(division.ratio);
  return detail::with_fallback<T>(where(division.rounds_down, size + T(1), size) | sign,
                                  division.suspect, floor_divide<T>, x, y);
}

template <class T>
inline Batch<T> pow(Batch<T> x, Batch<T> y) {
  const T first = y.data[0];
  // A formula's constants are the same in all lanes, so their test takes no instruction.
  if ((first == 2 || is_simple_exponent(first)) &&
      (__builtin_constant_p(first) || xsimd::all(y == Batch<T>(first)))) {
    return detail::simple_power(x, first);
  }
  return detail::any_power(x, y);
}

}  // namespace gs::math
