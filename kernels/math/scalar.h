// The formula language's primitives on single elements of float, double and int64_t, for every
// device. Each has the name of its `builtin` entry in ops.yaml. Conditions are bools.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>

#include "kernels/math/fault.h"

namespace gs::math {

template <class T>
concept Real = std::floating_point<T>;
template <class T>
concept Number = std::is_arithmetic_v<T>;

// clang-format off
template <Number T> GS_HOST_DEVICE T where(bool c, T x, T y) { return c ? x : y; }
template <Number T> GS_HOST_DEVICE bool equal(T x, T y) { return x == y; }
template <Number T> GS_HOST_DEVICE bool not_equal(T x, T y) { return x != y; }
template <Number T> GS_HOST_DEVICE bool less_than(T x, T y) { return x < y; }
template <Number T> GS_HOST_DEVICE bool less_equal(T x, T y) { return x <= y; }
template <Number T> GS_HOST_DEVICE bool greater_than(T x, T y) { return x > y; }
template <Number T> GS_HOST_DEVICE bool greater_equal(T x, T y) { return x >= y; }
GS_HOST_DEVICE inline bool logical_and(bool x, bool y) { return x && y; }
GS_HOST_DEVICE inline bool logical_or(bool x, bool y) { return x || y; }
GS_HOST_DEVICE inline bool logical_xor(bool x, bool y) { return x != y; }
GS_HOST_DEVICE inline bool logical_not(bool x) { return !x; }

GS_HOST_DEVICE inline int64_t bitwise_and(int64_t x, int64_t y) { return x & y; }
GS_HOST_DEVICE inline int64_t bitwise_or(int64_t x, int64_t y) { return x | y; }
GS_HOST_DEVICE inline int64_t bitwise_xor(int64_t x, int64_t y) { return x ^ y; }

// Integer arithmetic wraps. nvcc has no -fwrapv for device code, so integer formulas call these
// functions, which compute in uint64_t, for +, - and *.
template <class T> GS_HOST_DEVICE T add(T x, T y) { return x + y; }
template <class T> GS_HOST_DEVICE T subtract(T x, T y) { return x - y; }
template <class T> GS_HOST_DEVICE T multiply(T x, T y) { return x * y; }
GS_HOST_DEVICE inline int64_t add(int64_t x, int64_t y) { return int64_t(uint64_t(x) + y); }
GS_HOST_DEVICE inline int64_t subtract(int64_t x, int64_t y) { return int64_t(uint64_t(x) - y); }
GS_HOST_DEVICE inline int64_t multiply(int64_t x, int64_t y) { return int64_t(uint64_t(x) * y); }
GS_HOST_DEVICE inline int64_t neg(int64_t x) { return int64_t(0 - uint64_t(x)); }

template <Real T> GS_HOST_DEVICE T neg(T x) { return -x; }
// These propagate NaN. With the tests in this order, only the one for NaN compiles to a branch.
template <Number T> GS_HOST_DEVICE T maximum(T x, T y) { return x != x ? x : x > y ? x : y; }
template <Number T> GS_HOST_DEVICE T minimum(T x, T y) { return x != x ? x : x < y ? x : y; }
GS_HOST_DEVICE inline int64_t abs(int64_t x) { return x < 0 ? neg(x) : x; }
GS_HOST_DEVICE inline int64_t floor(int64_t x) { return x; }
GS_HOST_DEVICE inline int64_t ceil(int64_t x) { return x; }
GS_HOST_DEVICE inline int64_t round(int64_t x) { return x; }
GS_HOST_DEVICE inline int64_t trunc(int64_t x) { return x; }

template <Real T> GS_HOST_DEVICE T divide(T x, T y) { return x / y; }
template <Real T> GS_HOST_DEVICE T abs(T x) { return std::fabs(x); }
template <Real T> GS_HOST_DEVICE T floor(T x) { return std::floor(x); }
template <Real T> GS_HOST_DEVICE T ceil(T x) { return std::ceil(x); }
template <Real T> GS_HOST_DEVICE T round(T x) { return std::nearbyint(x); }
template <Real T> GS_HOST_DEVICE T trunc(T x) { return std::trunc(x); }
template <Real T> GS_HOST_DEVICE T sqrt(T x) { return std::sqrt(x); }
template <Real T> GS_HOST_DEVICE T exp(T x) { return std::exp(x); }
template <Real T> GS_HOST_DEVICE T expm1(T x) { return std::expm1(x); }
template <Real T> GS_HOST_DEVICE T log(T x) { return std::log(x); }
template <Real T> GS_HOST_DEVICE T log1p(T x) { return std::log1p(x); }
template <Real T> GS_HOST_DEVICE T log2(T x) { return std::log2(x); }
template <Real T> GS_HOST_DEVICE T log10(T x) { return std::log10(x); }
template <Real T> GS_HOST_DEVICE T sin(T x) { return std::sin(x); }
template <Real T> GS_HOST_DEVICE T cos(T x) { return std::cos(x); }
template <Real T> GS_HOST_DEVICE T tan(T x) { return std::tan(x); }
template <Real T> GS_HOST_DEVICE T asin(T x) { return std::asin(x); }
template <Real T> GS_HOST_DEVICE T acos(T x) { return std::acos(x); }
template <Real T> GS_HOST_DEVICE T atan(T x) { return std::atan(x); }
template <Real T> GS_HOST_DEVICE T atan2(T x, T y) { return std::atan2(x, y); }
template <Real T> GS_HOST_DEVICE T sinh(T x) { return std::sinh(x); }
template <Real T> GS_HOST_DEVICE T cosh(T x) { return std::cosh(x); }
template <Real T> GS_HOST_DEVICE T tanh(T x) { return std::tanh(x); }
template <Real T> GS_HOST_DEVICE T asinh(T x) { return std::asinh(x); }
template <Real T> GS_HOST_DEVICE T acosh(T x) { return std::acosh(x); }
template <Real T> GS_HOST_DEVICE T atanh(T x) { return std::atanh(x); }
template <Real T> GS_HOST_DEVICE T erf(T x) { return std::erf(x); }
template <Real T> GS_HOST_DEVICE T erfc(T x) { return std::erfc(x); }
// clang-format on

// If one side is too small to change the result, this returns the other. Near the largest finite
// number, CUDA's hypot may round that case up to infinity.
template <Real T>
GS_HOST_DEVICE T hypot(T x, T y) {
  const T larger = maximum(abs(x), abs(y));
  return minimum(abs(x), abs(y)) < larger * T(0x1p-53) ? larger : std::hypot(x, y);
}

// Whether a power takes only products, a quotient and a square root.
template <Real T>
GS_HOST_DEVICE bool is_simple_exponent(T y) {
  return y == 3 || abs(y) == 2 || abs(y) == 1 || abs(y) == T(0.5) || abs(y) == T(1.5);
}

template <Real T>
GS_HOST_DEVICE T simple_power(T x, T y) {
  if (y == 2) return x * x;
  if (y == 1) return x;
  if (y == 3) return x * x * x;
  if (y == -1) return 1 / x;
  if (y == -2) return (1 / x) * (1 / x);
  // Unlike a square root, a power takes -0 to 0, and -inf to inf.
  const T root = x == -T(INFINITY) ? -x : sqrt(x) + T(0);
  if (y > 0) return y < 1 ? root : root * abs(x);
  return y > -1 ? 1 / root : 1 / root / abs(x);
}

template <Real T>
GS_HOST_DEVICE T pow(T x, T y) {
  return is_simple_exponent(y) ? simple_power(x, y) : std::pow(x, y);
}

namespace detail {

// Reports a fault and returns `x`. On a GPU reporting does not throw, and this makes an in-place
// op leave the element unchanged.
GS_HOST_DEVICE inline int64_t report_and_keep(Fault fault, int64_t x) {
  report(fault);
  return x;
}

}  // namespace detail

GS_HOST_DEVICE inline int64_t pow(int64_t x, int64_t y) {
  if (y < 0) return detail::report_and_keep(Fault::NegativePower, x);
  uint64_t result = 1;
  for (auto base = static_cast<uint64_t>(x); y != 0; y >>= 1, base *= base) {
    if ((y & 1) != 0) result *= base;
  }
  return static_cast<int64_t>(result);
}

// The remainder takes the divisor's sign and the quotient rounds down, as in Python.
template <Real T>
GS_HOST_DEVICE T remainder(T x, T y) {
  const T rest = std::fmod(x, y);
  if (rest == 0) return std::copysign(rest, y);
  return (rest < 0) != (y < 0) ? rest + y : rest;
}

template <Real T>
GS_HOST_DEVICE T floor_divide(T x, T y) {
  if (y == 0) return x / y;
  const T rest = std::fmod(x, y);
  const T quotient = std::nearbyint((x - rest) / y) - (rest != 0 && (rest < 0) != (y < 0) ? 1 : 0);
  return quotient == 0 ? std::copysign(quotient, x / y) : quotient;
}

GS_HOST_DEVICE inline int64_t remainder(int64_t x, int64_t y) {
  if (y == 0) return detail::report_and_keep(Fault::ZeroDivision, x);
  const int64_t rest = y == -1 ? 0 : x % y;
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

GS_HOST_DEVICE inline int64_t floor_divide(int64_t x, int64_t y) {
  if (y == 0) return detail::report_and_keep(Fault::ZeroDivision, x);
  if (y == -1) return neg(x);
  return x / y - (x % y != 0 && (x < 0) != (y < 0) ? 1 : 0);
}

}  // namespace gs::math
