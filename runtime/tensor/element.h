// The C++ type of each dtype, and the conversions between them that every device shares.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <type_traits>

#include "runtime/tensor/dtype.h"

#ifdef __CUDACC__
#define GS_HOST_DEVICE __host__ __device__
#else
#define GS_HOST_DEVICE
#endif

namespace gs {

// A float narrower than float32. It is only stored: arithmetic happens in float32.
template <class Bits, int MantissaBits, bool HasInfinity>
struct NarrowFloat {
  static constexpr int kWidth = 8 * sizeof(Bits);
  static constexpr int kBias = (1 << (kWidth - MantissaBits - 2)) - 1;
  static constexpr int kDropped = 23 - MantissaBits;
  static constexpr uint32_t kMagnitude = (1U << (kWidth - 1)) - 1;
  static constexpr uint32_t kTopExponent = kMagnitude >> MantissaBits << MantissaBits;
  static constexpr uint32_t kLargest = (HasInfinity ? kTopExponent : kMagnitude) - 1;
  static constexpr uint32_t kNan =
      HasInfinity ? kTopExponent | 1U << (MantissaBits - 1) : kMagnitude;
  static constexpr uint32_t kRebias = uint32_t{127 - kBias} << 23;
  static constexpr uint32_t kFloatInfinity = 0x7F800000;
  static constexpr bool kHasOwnSubnormals = kRebias != 0;  // Those of bfloat16 are float32's.
  // The bits of the float32 whose unit in the last place equals this type's smallest subnormal.
  static constexpr uint32_t kSubnormalScale = kRebias + (uint32_t{kDropped + 1} << 23);

  // Behind a branch, float arithmetic that might trap would keep a loop from being vectorised.
  GS_HOST_DEVICE static uint32_t pick(bool condition, uint32_t x, uint32_t y) {
    return y ^ ((x ^ y) & (0U - uint32_t{condition}));
  }

  // Rounds to nearest even. Finite overflow gives infinity in 16 bits and saturates in 8.
  GS_HOST_DEVICE static NarrowFloat from(float value) {
    const auto raw = std::bit_cast<uint32_t>(value);
    const uint32_t size = raw & 0x7FFFFFFF;
    const float sum = std::bit_cast<float>(size) + std::bit_cast<float>(kSubnormalScale);
    const uint32_t normal = size - kRebias + (1U << (kDropped - 1)) - 1 + (size >> kDropped & 1);
    uint32_t rounded = pick(kHasOwnSubnormals && size < kRebias + (1U << 23),
                            std::bit_cast<uint32_t>(sum) - kSubnormalScale, normal >> kDropped);
    constexpr uint32_t kOverflow = kWidth == 8 ? kLargest : kTopExponent;
    rounded = rounded < kOverflow ? rounded : kOverflow;
    rounded = pick(size == kFloatInfinity, HasInfinity ? kTopExponent : kNan, rounded);
    rounded = pick(size > kFloatInfinity, kNan, rounded);
    return {static_cast<Bits>(raw >> 31 << (kWidth - 1) | rounded)};
  }

  GS_HOST_DEVICE float widen() const {
    const uint32_t size = bits & kMagnitude;
    const float subnormal =
        std::bit_cast<float>(kSubnormalScale + size) - std::bit_cast<float>(kSubnormalScale);
    uint32_t raw = pick(kHasOwnSubnormals && size >> MantissaBits == 0,
                        std::bit_cast<uint32_t>(subnormal), (size << kDropped) + kRebias);
    raw = pick(size > kLargest, 0x7FC00000, raw);
    if constexpr (HasInfinity) raw = pick(size == kTopExponent, kFloatInfinity, raw);
    return std::bit_cast<float>(uint32_t{bits} >> (kWidth - 1) << 31 | raw);
  }

  Bits bits;
};

using Float8E4M3FN = NarrowFloat<uint8_t, 3, false>;
using Float8E5M2 = NarrowFloat<uint8_t, 2, true>;
using Float16 = NarrowFloat<uint16_t, 10, true>;
using BFloat16 = NarrowFloat<uint16_t, 7, true>;

template <class T>
concept Narrow = requires(T value) {
  value.widen();
};

namespace detail {

// Rounding to odd keeps enough of the lost bits that a second rounding is still correct.
GS_HOST_DEVICE inline float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || value != value) return nearest;
  const bool too_large = value > 0 ? nearest > value : nearest < value;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(nearest) - (too_large ? 1 : 0)) | 1);
}

GS_HOST_DEVICE inline float round_to_odd(int64_t value) {
  constexpr int64_t kExact = int64_t{1} << 53;
  constexpr int64_t kLost = (1 << 11) - 1;
  if ((value > kExact || value < -kExact) && (value & kLost) != 0) {
    value = (value & ~kLost) | (kLost + 1);
  }
  return round_to_odd(static_cast<double>(value));
}

}  // namespace detail

// Converts one element as `cast` does. A float becomes an integer by truncation: NaN gives 0, and
// any other value saturates to 64 bits and then wraps to the target's width.
template <class To, class From>
GS_HOST_DEVICE To convert(From value) {
  if constexpr (std::same_as<To, From>) {
    return value;
  } else if constexpr (Narrow<From>) {
    return convert<To>(value.widen());
  } else if constexpr (Narrow<To> && std::same_as<From, float>) {
    return To::from(value);
  } else if constexpr (Narrow<To>) {
    using Wide = std::conditional_t<std::integral<From>, int64_t, double>;
    return To::from(detail::round_to_odd(static_cast<Wide>(value)));
  } else if constexpr (std::same_as<To, bool>) {
    return value != 0;
  } else if constexpr (std::integral<To> && std::floating_point<From>) {
    if (value >= From(0x1p63)) return static_cast<To>(INT64_MAX);
    if (value < From(-0x1p63)) return static_cast<To>(INT64_MIN);
    return static_cast<To>(value == value ? static_cast<int64_t>(value) : 0);
  } else {
    return static_cast<To>(value);
  }
}

// Calls `visitor(T{})` with the element type of a dtype.
template <class Visitor>
constexpr decltype(auto) visit_dtype(DType dtype, Visitor&& visitor) {
  switch (dtype) {
    case DType::Bool: return visitor(bool{});
    case DType::Int8: return visitor(int8_t{});
    case DType::UInt8: return visitor(uint8_t{});
    case DType::Int16: return visitor(int16_t{});
    case DType::Int32: return visitor(int32_t{});
    case DType::Int64: return visitor(int64_t{});
    case DType::Float8E4M3FN: return visitor(Float8E4M3FN{});
    case DType::Float8E5M2: return visitor(Float8E5M2{});
    case DType::Float16: return visitor(Float16{});
    case DType::BFloat16: return visitor(BFloat16{});
    case DType::Float32: return visitor(float{});
    case DType::Float64: break;
  }
  return visitor(double{});
}

// These call `visitor(T{})` with the type that a dtype is computed in. The first is only for
// floats.
template <class Visitor>
decltype(auto) visit_float_compute(DType dtype, Visitor&& visitor) {
  return dtype == DType::Float64 ? visitor(double{}) : visitor(float{});
}

template <class Visitor>
decltype(auto) visit_compute(DType dtype, Visitor&& visitor) {
  return is_float(dtype) ? visit_float_compute(dtype, visitor) : visitor(int64_t{});
}

// Calls `visitor(T{})` with an unsigned integer of the dtype's size, for code that only moves
// elements.
template <class Visitor>
void visit_size(DType dtype, const Visitor& visitor) {
  switch (item_size(dtype)) {
    case 1: return visitor(uint8_t{});
    case 2: return visitor(uint16_t{});
    case 4: return visitor(uint32_t{});
    default: return visitor(uint64_t{});
  }
}

}  // namespace gs
