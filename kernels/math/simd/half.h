// Conversions between batches of float32 and vectors of half precision.
//
// A bfloat16 is the upper half of a float32. A vector of `Pairs` holds twice as many elements as a
// batch: the even ones are a shift away from being a batch, and the odd ones a mask.
#pragma once

#include <bit>
#include <cstring>

#include "kernels/math/simd/batch.h"

namespace gs::math {

using Pairs [[gnu::vector_size(sizeof(Batch<float>))]] = uint32_t;
inline constexpr uint32_t kUpperHalf = 0xFFFF0000;

inline Pairs load_pairs(const void* from) {
  Pairs pairs;
  std::memcpy(&pairs, from, sizeof pairs);
  return pairs;
}
inline Batch<float> even_elements(Pairs pairs) { return std::bit_cast<Batch<float>>(pairs << 16); }
inline Batch<float> odd_elements(Pairs pairs) {
  return std::bit_cast<Batch<float>>(pairs & kUpperHalf);
}

// Rounds to nearest even. The upper half of each lane is the result.
inline Pairs rounded_to_bfloat16(Batch<float> value) {
  const auto bits = std::bit_cast<Pairs>(value);
  const auto rounded = std::bit_cast<Batch<float>>(bits + 0x7FFF + (bits >> 16 & 1));
  const Batch<float> nan(std::numeric_limits<float>::quiet_NaN());
  return std::bit_cast<Pairs>(where(not_equal(value, value), nan, rounded));
}

// Loads one batch from consecutive elements.
inline Batch<float> load_widened(const BFloat16* from) {
  // NOLINTBEGIN(portability-simd-intrinsics): GCC 12 splits the portable form in halves.
#if defined(__AVX512F__)
  const auto halves = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
  return even_elements(Pairs(_mm512_maskz_cvtepu16_epi32(0xffff, halves)));
#elif defined(__AVX2__)
  return even_elements(
      Pairs(_mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)))));
#else
  using Halves [[gnu::vector_size(sizeof(Pairs) / 2)]] = uint16_t;
  Halves halves;
  std::memcpy(&halves, from, sizeof halves);
  return even_elements(__builtin_convertvector(halves, Pairs));
#endif
  // NOLINTEND(portability-simd-intrinsics)
}

inline Batch<float> load_widened(const Float16* from) {
  // NOLINTBEGIN(portability-simd-intrinsics): xsimd has no float16.
#if defined(__AVX512F__)
  return _mm512_maskz_cvtph_ps(0xffff, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
#elif defined(__F16C__)
  return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
#else
  std::array<float, Batch<float>::size> lanes;
  for (float& lane : lanes) lane = from++->widen();
  return Batch<float>::load_unaligned(lanes.data());
#endif
  // NOLINTEND(portability-simd-intrinsics)
}

// Rounds two batches, and stores them one after the other.
inline void store_rounded(BFloat16* to, Batch<float> first, Batch<float> second) {
  using Halves [[gnu::vector_size(sizeof(Pairs))]] = uint16_t;
  const Halves upper = [&]<size_t... I>(std::index_sequence<I...>) {
    return __builtin_shufflevector(Halves(rounded_to_bfloat16(first) >> 16),
                                   Halves(rounded_to_bfloat16(second) >> 16), 2 * I...);
  }
  (std::make_index_sequence<2 * Batch<float>::size>());
  std::memcpy(to, &upper, sizeof upper);
}

}  // namespace gs::math
