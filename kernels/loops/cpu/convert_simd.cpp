// The conversions between dtypes and the partial vector moves, for one instruction set.
#include <algorithm>
#include <cstring>
#include <tuple>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "kernels/devices/cpu/strided_access.h"
#include "kernels/loops/cpu/elementwise.h"
#include "kernels/math/simd/half.h"
#include "runtime/tensor/element.h"

// NOLINTBEGIN(portability-simd-intrinsics): xsimd has neither float16 nor masked moves.
namespace gs::cpu {
namespace {

// Converts to or from half precision in vectors, and returns how many leading elements it
// converted. It returns 0 for other types.
template <class From, class To>
int64_t convert_in_hardware([[maybe_unused]] const From* from, [[maybe_unused]] To* to,
                            [[maybe_unused]] int64_t count) {
  int64_t i = 0;
  using L = Lanes<float>;
  if constexpr (Narrow<From> && sizeof(From) == 2 && std::same_as<To, float>) {
#pragma GCC unroll 2
    for (; i + L::kCount <= count; i += L::kCount) L::store(to + i, math::load_widened(from + i));
  } else if constexpr (std::same_as<From, float> && std::same_as<To, BFloat16>) {
    for (; i + 2 * L::kCount <= count; i += 2 * L::kCount) {
      math::store_rounded(to + i, L::load(from + i), L::load(from + i + L::kCount));
    }
  }
#ifdef __AVX512F__
  // The forms without a mask trip g++ 12's warning about uninitialised values.
  constexpr __mmask16 kAll = 0xffff;
  if constexpr (std::same_as<From, float> && std::same_as<To, Float16>) {
    for (; i + 16 <= count; i += 16) {
      _mm256_storeu_si256(
          reinterpret_cast<__m256i*>(to + i),
          _mm512_maskz_cvtps_ph(kAll, _mm512_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
    }
  }
#endif
#ifdef __F16C__
  if constexpr (std::same_as<From, float> && std::same_as<To, Float16>) {
    for (; i + 8 <= count; i += 8) {
      _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i),
                       _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
    }
  }
#endif
  return i;
}

// `convert`, in forms that the compiler vectorizes. Memory that is shared with another library may
// hold any nonzero byte for true, so a bool is read as a byte.
template <class To, class From>
To convert_stored(const From* from) {
  if constexpr (std::same_as<From, bool>) {
    const uint8_t flag = std::min<uint8_t>(*reinterpret_cast<const uint8_t*>(from), 1);
    if constexpr (std::same_as<To, BFloat16>) return {static_cast<uint16_t>(flag * 0x3F80)};
    return convert<To>(flag);
  } else if constexpr (std::same_as<From, BFloat16> && std::same_as<To, bool>) {
    return (from->bits & BFloat16::kMagnitude) != 0;
  } else {
    return convert<To>(*from);
  }
}

// Narrows doubles by way of floats that are rounded to odd, and returns how many. It stops at a
// block with a value outside float32's normal range.
template <class To>
int64_t narrow_through_float(const double* from, To* to, int64_t count) {
  constexpr int64_t kBlock = 64;
  constexpr uint64_t kDropped = (uint64_t{1} << 29) - 1;
  int64_t done = 0;
  for (; done + kBlock <= count; done += kBlock) {
    std::array<float, kBlock> odd;
    int64_t outside = 0;
    for (int64_t i = 0; i < kBlock; ++i) {
      const auto bits = std::bit_cast<uint64_t>(from[done + i]);
      odd[i] = static_cast<float>(
          std::bit_cast<double>((bits | ((bits & kDropped) + kDropped)) & ~kDropped));
      const double size = std::abs(from[done + i]);
      outside |= (((size < 0x1p-126) & (size > 0)) | (size > 0x1p127)) ? 1 : 0;
    }
    if (outside != 0) break;
    int64_t i = convert_in_hardware(odd.data(), to + done, kBlock);
    for (; i < kBlock; ++i) to[done + i] = To::from(odd[i]);
  }
  return done;
}

// Converts floats to integers of up to 32 bits while they need no saturation, and returns how many.
template <class From, class To>
int64_t truncate_in_range(const From* from, To* to, int64_t count) {
  constexpr int64_t kBlock = 64;
  int64_t done = 0;
  for (; done + kBlock <= count; done += kBlock) {
    int outside = 0;
    for (int64_t i = done; i < done + kBlock; ++i) outside |= !(std::abs(from[i]) < From(0x1p31));
    if (outside != 0) break;
    for (int64_t i = done; i < done + kBlock; ++i) {
      to[i] = static_cast<To>(static_cast<int32_t>(from[i]));
    }
  }
  return done;
}

// Converts int64 to floats by way of int32 while they are small, and returns how many. Before
// AVX-512 no instruction converts a vector of int64.
template <class To>
int64_t convert_small_integers(const int64_t* from, To* to, int64_t count) {
  constexpr int64_t kBlock = 64;
  constexpr uint64_t kExact =
      1 << 24;  // Below this a float32 is exact, so it is rounded only once.
  int64_t done = 0;
  for (; done + kBlock <= count; done += kBlock) {
    uint64_t bits = 0;
    for (int64_t i = 0; i < kBlock; ++i) bits |= from[done + i] + kExact;
    if (bits >= 2 * kExact) break;
    std::array<float, kBlock> exact;
    for (int64_t i = 0; i < kBlock; ++i)
      exact[i] = static_cast<float>(static_cast<int32_t>(from[done + i]));
    int64_t i = convert_in_hardware(exact.data(), to + done, kBlock);
    for (; i < kBlock; ++i) to[done + i] = convert<To>(exact[i]);
  }
  return done;
}

template <class From, class To>
void convert_run(const std::byte* from_bytes, int64_t from_stride, std::byte* to_bytes,
                 int64_t to_stride, int64_t count) {
  const auto* __restrict__ from = reinterpret_cast<const From*>(from_bytes);
  auto* __restrict__ to = reinterpret_cast<To*>(to_bytes);
  constexpr bool kCopies = std::same_as<From, To>;
  constexpr bool kMoves = kCopies || (std::same_as<From, bool> && std::same_as<To, uint8_t>);
  if (to_stride == 1 && from_stride == 1) {
    if (kCopies) return void(std::memcpy(to_bytes, from, count * sizeof(To)));
    int64_t i = convert_in_hardware(from, to, count);
    if constexpr (std::floating_point<From> && std::integral<To> && !std::same_as<To, bool>) {
      i = truncate_in_range(from, to, count);
    }
    if constexpr (std::same_as<From, int64_t> && !std::integral<To>) {
      i = convert_small_integers(from, to, count);
    }
    if constexpr (std::same_as<From, double> && Narrow<To>) {
      i = narrow_through_float(from, to, count);
    }
    for (; i < count; ++i) to[i] = convert_stored<To>(from + i);
  } else if (to_stride == 1 && from_stride == 0) {
    std::fill_n(to, count, convert_stored<To>(from));
  } else if (kMoves && to_stride == 1 && from_stride == -1) {
    for (int64_t i = 0; i < count; ++i) to[i] = convert_stored<To>(from - i);
  } else if (kMoves && to_stride == 1 && from_stride == 2) {
    for (int64_t i = 0; i < count; ++i) to[i] = convert_stored<To>(from + 2 * i);
  } else {
    for (int64_t i = 0; i < count; ++i, from += from_stride, to += to_stride) {
      *to = convert_stored<To>(from);
    }
  }
}

// Whether some loop that stores `Stored` has operands of type `Other`.
template <class Stored, class Other>
inline constexpr bool kIsPaired = std::floating_point<Stored> || std::same_as<Stored, int64_t> ||
                                  std::same_as<Stored, Other> ||
                                  (std::integral<Stored> && std::integral<Other>) ||
                                  (std::same_as<Stored, BFloat16> && std::same_as<Other, bool>);

constexpr Converter converter_for(DType from, DType to) {
  return visit_dtype(from, [&]<class From>(From) {
    return visit_dtype(to, []<class To>(To) -> Converter {
      if constexpr (!kIsPaired<From, To> && !kIsPaired<To, From>) {
        return nullptr;
      } else if constexpr (std::same_as<From, bool> && std::same_as<To, bool>) {
        return convert_run<bool, uint8_t>;
      } else if constexpr (std::same_as<From, To>) {
        // A copy needs only the size.
        using Bits = std::tuple_element_t<std::bit_width(sizeof(To)) - 1,
                                          std::tuple<uint8_t, uint16_t, uint32_t, uint64_t>>;
        return convert_run<Bits, Bits>;
      } else {
        return convert_run<From, To>;
      }
    });
  });
}

// A masked move writes the whole vector in one store, so the loop's load can use store forwarding.
#if defined(__AVX512F__)
__mmask64 first_bytes(int64_t bytes) { return (uint64_t{1} << bytes) - 1; }

void load_partial(const std::byte* from, int64_t bytes, const std::byte* padding, std::byte* to) {
  _mm512_store_si512(to,
                     _mm512_mask_loadu_epi8(_mm512_load_si512(padding), first_bytes(bytes), from));
}

void store_partial(const std::byte* from, int64_t bytes, std::byte* to) {
  _mm512_mask_storeu_epi8(to, first_bytes(bytes), _mm512_load_si512(from));
}
#else
void load_partial(const std::byte* from, int64_t bytes, const std::byte* padding, std::byte* to) {
  std::memcpy(to, padding, kMaxVectorBytes);
  std::memcpy(to, from, bytes);
}

void store_partial(const std::byte* from, int64_t bytes, std::byte* to) {
  std::memcpy(to, from, bytes);
}
#endif

constexpr Conversions kConversions = [] {
  Conversions table{{}, load_partial, store_partial};
  for (size_t from = 0; from < kDTypeCount; ++from) {
    for (size_t to = 0; to < kDTypeCount; ++to) {
      table.convert[from][to] = converter_for(static_cast<DType>(from), static_cast<DType>(to));
    }
  }
  return table;
}();

const Conversions* get_conversions() { return &kConversions; }

const KernelRegistration registration(DeviceKind::Cpu, {{kConversionsKey, get_conversions}});

}  // namespace
}  // namespace gs::cpu
// NOLINTEND(portability-simd-intrinsics)
