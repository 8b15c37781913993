// The formula language's primitives on exact integers, in a kernel that computes in floats. There
// is one int64 for each lane of a `Batch<T>`, so beside float32 they take two registers.
#pragma once

#include <bit>
#include <cstring>
#include <utility>

#include "kernels/math/simd/batch.h"

namespace gs::math {

// It uses the compiler's vector extension, because xsimd has few operations on int64.
template <class T>
struct Integers {
  using Part [[gnu::vector_size(sizeof(Batch<float>))]] = int64_t;
  using Narrow [[gnu::vector_size(sizeof(Batch<float>))]] = int32_t;
  static constexpr bool kHasTwoParts = sizeof(T) == 4;
  static constexpr size_t kPartLanes = sizeof(Part) / sizeof(int64_t);
  static constexpr std::make_index_sequence<Batch<T>::size> kLanes{};

  static Integers all(int64_t value) { return {Part{} + value, Part{} + value}; }
  static Integers load(const int64_t* from) {
    Integers loaded{};
    std::memcpy(&loaded.low, from, sizeof(Part));
    if (kHasTwoParts) std::memcpy(&loaded.high, from + kPartLanes, sizeof(Part));
    return loaded;
  }
  void store(int64_t* to) const {
    std::memcpy(to, &low, sizeof(Part));
    if (kHasTwoParts) std::memcpy(to + kPartLanes, &high, sizeof(Part));
  }

  // These two convert between a mask, and integers that are -1 where it is set and 0 elsewhere.
  static Integers from_mask(Mask<T> mask) {
    const Batch<T> ones = xsimd::select(mask, Batch<T>(T(1)), Batch<T>(T(0)));
    if constexpr (kHasTwoParts) {
      const auto words = std::bit_cast<Narrow>(ones);
      return [&]<size_t... I>(std::index_sequence<I...>)->Integers {
        return {Part(__builtin_shufflevector(words, words, I / 2 ...)) != 0,
                Part(__builtin_shufflevector(words, words, kPartLanes + I / 2 ...)) != 0};
      }
      (kLanes);
    } else {
      return {std::bit_cast<Part>(ones) != 0, Part{}};
    }
  }
  Mask<T> to_mask() const {
    Part bits = low;
    if constexpr (kHasTwoParts) {
      bits = [&]<size_t... I>(std::index_sequence<I...>) {
        return Part(__builtin_shufflevector(Narrow(low), Narrow(high), 2 * I...));
      }
      (kLanes);
    }
    if constexpr (sizeof(Mask<T>) == sizeof bits) {
      return std::bit_cast<Mask<T>>(bits);
    } else {  // AVX-512 has one bit for each lane.
      const Batch<T> one(T(1));
      return (std::bit_cast<Batch<T>>(bits) & one) == one;
    }
  }

  Batch<T> to_values() const {
    using Half [[gnu::vector_size(kPartLanes * sizeof(T))]] = T;
    const Half first = __builtin_convertvector(low, Half);
    const Half second = __builtin_convertvector(high, Half);
    return [&]<size_t... I>(std::index_sequence<I...>) {
      return std::bit_cast<Batch<T>>(__builtin_shufflevector(first, second, I...));
    }
    (kLanes);
  }
  // Converts as `cast` does. Only a value that is not finite, or is huge, takes the slow way.
  static Integers from_values(Batch<T> values) {
    using Half [[gnu::vector_size(kPartLanes * sizeof(T))]] = T;
    std::array<T, 2 * kPartLanes> lanes{};
    values.store_unaligned(lanes.data());
    if (xsimd::all(xsimd::abs(values) < Batch<T>(T(0x1p62)))) {
      Half first;
      Half second;
      std::memcpy(&first, lanes.data(), sizeof first);
      std::memcpy(&second, lanes.data() + kPartLanes, sizeof second);
      return {__builtin_convertvector(first, Part), __builtin_convertvector(second, Part)};
    }
    std::array<int64_t, 2 * kPartLanes> converted{};
    for (size_t i = 0; i < lanes.size(); ++i) converted[i] = convert<int64_t>(lanes[i]);
    return load(converted.data());
  }

  // Applies a scalar function to each pair of lanes.
  [[gnu::noinline]] static Integers map(int64_t (*function)(int64_t, int64_t), Integers x,
                                        Integers y) {
    for (size_t i = 0; i < kPartLanes; ++i) x.low[i] = function(x.low[i], y.low[i]);
    for (size_t i = 0; kHasTwoParts && i < kPartLanes; ++i)
      x.high[i] = function(x.high[i], y.high[i]);
    return x;
  }

  Part low;
  Part high;  // Beside float64 it is never stored, so the compiler drops what is done to it.
};

// clang-format off
template <class T> inline Integers<T> add(Integers<T> x, Integers<T> y) { return {x.low + y.low, x.high + y.high}; }
template <class T> inline Integers<T> subtract(Integers<T> x, Integers<T> y) { return {x.low - y.low, x.high - y.high}; }
template <class T> inline Integers<T> multiply(Integers<T> x, Integers<T> y) { return {x.low * y.low, x.high * y.high}; }
template <class T> inline Integers<T> bitwise_and(Integers<T> x, Integers<T> y) { return {x.low & y.low, x.high & y.high}; }
template <class T> inline Integers<T> bitwise_or(Integers<T> x, Integers<T> y) { return {x.low | y.low, x.high | y.high}; }
template <class T> inline Integers<T> bitwise_xor(Integers<T> x, Integers<T> y) { return {x.low ^ y.low, x.high ^ y.high}; }
template <class T> inline Integers<T> maximum(Integers<T> x, Integers<T> y) { return {x.low > y.low ? x.low : y.low, x.high > y.high ? x.high : y.high}; }
template <class T> inline Integers<T> minimum(Integers<T> x, Integers<T> y) { return {x.low < y.low ? x.low : y.low, x.high < y.high ? x.high : y.high}; }
template <class T> inline Integers<T> floor_divide(Integers<T> x, Integers<T> y) { return Integers<T>::map(floor_divide, x, y); }
template <class T> inline Integers<T> remainder(Integers<T> x, Integers<T> y) { return Integers<T>::map(remainder, x, y); }
template <class T> inline Integers<T> neg(Integers<T> x) { return {-x.low, -x.high}; }
template <class T> inline Integers<T> abs(Integers<T> x) { return maximum(x, neg(x)); }
template <class T> inline Integers<T> floor(Integers<T> x) { return x; }
template <class T> inline Integers<T> ceil(Integers<T> x) { return x; }
template <class T> inline Integers<T> round(Integers<T> x) { return x; }
template <class T> inline Integers<T> trunc(Integers<T> x) { return x; }

template <class T> inline Mask<T> equal(Integers<T> x, Integers<T> y) { return Integers<T>{x.low == y.low, x.high == y.high}.to_mask(); }
template <class T> inline Mask<T> less_than(Integers<T> x, Integers<T> y) { return Integers<T>{x.low < y.low, x.high < y.high}.to_mask(); }
template <class T> inline Mask<T> not_equal(Integers<T> x, Integers<T> y) { return ~equal(x, y); }
template <class T> inline Mask<T> less_equal(Integers<T> x, Integers<T> y) { return ~less_than(y, x); }
template <class T> inline Mask<T> greater_than(Integers<T> x, Integers<T> y) { return less_than(y, x); }
template <class T> inline Mask<T> greater_equal(Integers<T> x, Integers<T> y) { return ~less_than(x, y); }
// clang-format on

template <class T>
inline Integers<T> where(Mask<T> c, Integers<T> x, Integers<T> y) {
  const Integers<T> taken = Integers<T>::from_mask(c);
  return {(taken.low & x.low) | (~taken.low & y.low),
          (taken.high & x.high) | (~taken.high & y.high)};
}

// Returns `index`, or throws IndexError unless it lies in [0, size).
template <class T>
inline Integers<T> checked_index(Integers<T> index, Integers<T> size) {
  if (xsimd::any(less_than(index, Integers<T>::all(0)) | ~less_than(index, size))) [[unlikely]] {
    Integers<T>::map(
        [](int64_t i, int64_t n) {
          if (i < 0 || i >= n) throw_fault(Fault::Index, i, n);
          return i;
        },
        index, size);
  }
  return index;
}

}  // namespace gs::math
