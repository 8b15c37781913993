// The formula language's primitives on vectors of integers of any width, which wrap.
//
// They use the compiler's vector extension, because xsimd has few operations on integers.
#pragma once

#include <bit>
#include <concepts>
#include <cstring>

#include "kernels/math/simd/batch.h"

namespace gs::math {

template <std::integral T>
struct Packed {
  using Vector [[gnu::vector_size(sizeof(Batch<float>))]] = T;
  static constexpr int64_t kCount = sizeof(Vector) / sizeof(T);

  Packed() = default;
  explicit Packed(T value) : lanes(Vector{} + value) {}
  // It is a template because GCC cannot overload on a dependent vector type.
  template <class Other>
  requires(sizeof(Other) > sizeof(int64_t)) Packed(Other lanes) : lanes(lanes) {}

  Vector lanes;
};

// All bits of a lane are set where the condition holds.
template <std::integral T>
struct PackedMask {
  using Vector [[gnu::vector_size(sizeof(Batch<float>))]] = std::make_signed_t<T>;

  Vector lanes;
};

// clang-format off
template <class T> inline Packed<T> where(PackedMask<T> c, Packed<T> x, Packed<T> y) { return c.lanes ? x.lanes : y.lanes; }
template <class T> inline PackedMask<T> equal(Packed<T> x, Packed<T> y) { return {x.lanes == y.lanes}; }
template <class T> inline PackedMask<T> not_equal(Packed<T> x, Packed<T> y) { return {x.lanes != y.lanes}; }
template <class T> inline PackedMask<T> less_than(Packed<T> x, Packed<T> y) { return {x.lanes < y.lanes}; }
template <class T> inline PackedMask<T> less_equal(Packed<T> x, Packed<T> y) { return {x.lanes <= y.lanes}; }
template <class T> inline PackedMask<T> greater_than(Packed<T> x, Packed<T> y) { return {x.lanes > y.lanes}; }
template <class T> inline PackedMask<T> greater_equal(Packed<T> x, Packed<T> y) { return {x.lanes >= y.lanes}; }
template <class T> inline PackedMask<T> logical_and(PackedMask<T> x, PackedMask<T> y) { return {x.lanes & y.lanes}; }
template <class T> inline PackedMask<T> logical_or(PackedMask<T> x, PackedMask<T> y) { return {x.lanes | y.lanes}; }
template <class T> inline PackedMask<T> logical_xor(PackedMask<T> x, PackedMask<T> y) { return {x.lanes ^ y.lanes}; }
template <class T> inline PackedMask<T> logical_not(PackedMask<T> x) { return {~x.lanes}; }

template <class T> inline Packed<T> add(Packed<T> x, Packed<T> y) { return x.lanes + y.lanes; }
template <class T> inline Packed<T> subtract(Packed<T> x, Packed<T> y) { return x.lanes - y.lanes; }
template <class T> inline Packed<T> multiply(Packed<T> x, Packed<T> y) { return x.lanes * y.lanes; }
template <class T> inline Packed<T> bitwise_and(Packed<T> x, Packed<T> y) { return x.lanes & y.lanes; }
template <class T> inline Packed<T> bitwise_or(Packed<T> x, Packed<T> y) { return x.lanes | y.lanes; }
template <class T> inline Packed<T> bitwise_xor(Packed<T> x, Packed<T> y) { return x.lanes ^ y.lanes; }
template <class T> inline Packed<T> maximum(Packed<T> x, Packed<T> y) { return x.lanes > y.lanes ? x.lanes : y.lanes; }
template <class T> inline Packed<T> minimum(Packed<T> x, Packed<T> y) { return x.lanes < y.lanes ? x.lanes : y.lanes; }
template <class T> inline Packed<T> neg(Packed<T> x) { return -x.lanes; }
template <class T> inline Packed<T> abs(Packed<T> x) { return std::is_signed_v<T> ? maximum(x, neg(x)) : x; }
template <class T> inline Packed<T> floor(Packed<T> x) { return x; }
template <class T> inline Packed<T> ceil(Packed<T> x) { return x; }
template <class T> inline Packed<T> round(Packed<T> x) { return x; }
template <class T> inline Packed<T> trunc(Packed<T> x) { return x; }
// clang-format on

namespace detail {

template <class T>
inline bool any(PackedMask<T> mask) {
  using Words [[gnu::vector_size(sizeof mask)]] = int64_t;
  const auto words = std::bit_cast<Words>(mask.lanes);
  int64_t bits = 0;
#pragma GCC unroll 8
  for (size_t i = 0; i < sizeof words / sizeof bits; ++i) bits |= words[i];
  return bits != 0;
}

// Divides and rounds down. Floats divide integers of up to 32 bits exactly, and much faster.
template <class T>
[[gnu::noinline]] Packed<T> floored_quotient(Packed<T> x, Packed<T> y) {
  const Packed<T> zero(T(0));
  if (any(equal(y, zero))) report(Fault::ZeroDivision);
  std::array<T, Packed<T>::kCount> quotients;
  const auto xs = std::bit_cast<decltype(quotients)>(x.lanes);
  const auto ys = std::bit_cast<decltype(quotients)>(y.lanes);
  for (size_t i = 0; i < xs.size(); ++i) {
    if constexpr (sizeof(T) == 8) {
      quotients[i] = ys[i] == -1 ? neg(xs[i]) : xs[i] / ys[i];
    } else if constexpr (sizeof(T) == 4) {
      // The one quotient that does not fit is 2^31.
      const double ratio = static_cast<double>(xs[i]) / ys[i];
      quotients[i] = static_cast<T>(ratio - (ratio > INT32_MAX ? 0x1p32 : 0));
    } else {
      quotients[i] = static_cast<T>(static_cast<int32_t>(static_cast<float>(xs[i]) / ys[i]));
    }
  }
  const auto truncated = std::bit_cast<Packed<T>>(quotients);
  const Packed<T> rest = subtract(x, multiply(truncated, y));
  const auto rounds_down =
      logical_and(not_equal(rest, zero), less_than(bitwise_xor(rest, y), zero));
  return where(rounds_down, subtract(truncated, Packed<T>(T(1))), truncated);
}

}  // namespace detail

template <class T>
inline Packed<T> floor_divide(Packed<T> x, Packed<T> y) {
  return detail::floored_quotient(x, y);
}

template <class T>
inline Packed<T> remainder(Packed<T> x, Packed<T> y) {
  return subtract(x, multiply(detail::floored_quotient(x, y), y));
}

// Exponentiation by squaring, until every lane's exponent is used up.
template <class T>
[[gnu::noinline]] Packed<T> pow(Packed<T> x, Packed<T> y) {
  const Packed<T> zero(T(0));
  const Packed<T> one(T(1));
  if (detail::any(less_than(y, zero))) report(Fault::NegativePower);
  Packed<T> result = one;
  for (; detail::any(not_equal(y, zero)); y.lanes >>= 1, x = multiply(x, x)) {
    result = multiply(result, where(equal(bitwise_and(y, one), one), x, one));
  }
  return result;
}

}  // namespace gs::math

namespace gs::cpu {

template <std::integral T>
struct Lanes<T> {
  using Value = math::Packed<T>;
  static constexpr int64_t kCount = Value::kCount;
  static Value load(const T* from) {
    Value value;
    std::memcpy(&value.lanes, from, sizeof value);
    return value;
  }
  static void store(T* to, Value value) { std::memcpy(to, &value.lanes, sizeof value); }
};

// Bools are computed as int8. Memory that is shared with another library may hold any nonzero byte
// for true.
template <>
struct Lanes<bool> {
  using Value = math::Packed<int8_t>;
  using Bytes = Lanes<uint8_t>;
  static constexpr int64_t kCount = Value::kCount;
  static Value load(const bool* from) {
    const auto bytes = Bytes::load(reinterpret_cast<const uint8_t*>(from));
    return std::bit_cast<Value>(math::minimum(bytes, Bytes::Value(uint8_t{1})));
  }
  static void store(bool* to, Value value) {
    const auto flags = math::minimum(std::bit_cast<Bytes::Value>(value), Bytes::Value(uint8_t{1}));
    Bytes::store(reinterpret_cast<uint8_t*>(to), flags);
  }
};

}  // namespace gs::cpu
