// The conversions between dtypes and the partial vector moves, for one instruction set.
#include <algorithm>
#include <cstring>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "kernels/devices/cpu/strided_access.h"
#include "kernels/loops/cpu/elementwise.h"
#include "runtime/tensor/element.h"

// NOLINTBEGIN(portability-simd-intrinsics): xsimd has neither float16 nor masked moves.
namespace gs::cpu {
namespace {

// Converts to or from float16 with the CPU's instructions, and returns how many leading elements it
// converted. It returns 0 for other types.
template <class From, class To>
int64_t convert_in_hardware([[maybe_unused]] const From* from, [[maybe_unused]] To* to,
                            [[maybe_unused]] int64_t count) {
  int64_t i = 0;
#ifdef __AVX512F__
  // The forms without a mask trip g++ 12's warning about uninitialised values.
  constexpr __mmask16 kAll = 0xffff;
  if constexpr (std::same_as<From, Float16> && std::same_as<To, float>) {
    for (; i + 16 <= count; i += 16) {
      const __m256i halves = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + i));
      _mm512_storeu_ps(to + i, _mm512_maskz_cvtph_ps(kAll, halves));
    }
  } else if constexpr (std::same_as<From, float> && std::same_as<To, Float16>) {
    for (; i + 16 <= count; i += 16) {
      _mm256_storeu_si256(
          reinterpret_cast<__m256i*>(to + i),
          _mm512_maskz_cvtps_ph(kAll, _mm512_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
    }
  }
#endif
#ifdef __F16C__
  if constexpr (std::same_as<From, Float16> && std::same_as<To, float>) {
    for (; i + 8 <= count; i += 8) {
      const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i));
      _mm256_storeu_ps(to + i, _mm256_cvtph_ps(halves));
    }
  } else if constexpr (std::same_as<From, float> && std::same_as<To, Float16>) {
    for (; i + 8 <= count; i += 8) {
      _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i),
                       _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
    }
  }
#endif
  return i;
}

template <class From, class To>
void convert_run(const std::byte* from_bytes, int64_t from_stride, std::byte* to_bytes,
                 int64_t to_stride, int64_t count) {
  const auto* from = reinterpret_cast<const From*>(from_bytes);
  auto* to = reinterpret_cast<To*>(to_bytes);
  if (to_stride == 1 && from_stride == 0) {
    std::fill_n(to, count, convert<To>(*from));
  } else if (to_stride != 1 || from_stride != 1) {
    for (int64_t i = 0; i < count; ++i) to[i * to_stride] = convert<To>(from[i * from_stride]);
  } else if constexpr (std::same_as<From, To>) {
    std::memcpy(to, from, count * sizeof(To));
  } else {
    for (int64_t i = convert_in_hardware(from, to, count); i < count; ++i) {
      to[i] = convert<To>(from[i]);
    }
  }
}

// Converts from bool. Memory that is shared with another library may hold any nonzero byte for
// true.
template <class To>
void convert_flags(const std::byte* from, int64_t from_stride, std::byte* to_bytes,
                   int64_t to_stride, int64_t count) {
  auto* to = reinterpret_cast<To*>(to_bytes);
  const auto flag = [&](int64_t at) { return convert<To>(from[at] != std::byte{0}); };
  if (to_stride == 1 && from_stride == 0) {
    std::fill_n(to, count, flag(0));
  } else if (to_stride == 1 && from_stride == 1) {
    // GCC does not vectorize the conversion of a comparison.
    for (int64_t i = 0; i < count; ++i)
      to[i] = convert<To>((std::to_integer<int>(from[i]) + 255) >> 8);
  } else {
    for (int64_t i = 0; i < count; ++i) to[i * to_stride] = flag(i * from_stride);
  }
}

template <class T>
concept Compute = std::floating_point<T> || std::same_as<T, int64_t>;

constexpr Converter converter_for(DType from, DType to) {
  return visit_dtype(from, [&]<class From>(From) {
    return visit_dtype(to, []<class To>(To) -> Converter {
      if constexpr (!std::same_as<From, To> && !Compute<From> && !Compute<To>) {
        return nullptr;
      } else if constexpr (std::same_as<From, bool>) {
        return convert_flags<To>;
      } else {
        return convert_run<From, To>;
      }
    });
  });
}

// A masked move writes the whole vector in one store, so the loop's load can use store forwarding.
#if defined(__AVX512F__)
__mmask16 first_words(int64_t bytes) { return static_cast<__mmask16>((1U << (bytes / 4)) - 1); }

void load_partial(const std::byte* from, int64_t bytes, const std::byte* padding, std::byte* to) {
  _mm512_store_si512(to,
                     _mm512_mask_loadu_epi32(_mm512_load_si512(padding), first_words(bytes), from));
}

void store_partial(const std::byte* from, int64_t bytes, std::byte* to) {
  _mm512_mask_storeu_epi32(to, first_words(bytes), _mm512_load_si512(from));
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
