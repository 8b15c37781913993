// `philox` and `unit_uniform` of philox.h for many counters at once.
#pragma once

#include <array>
#include <cstring>
#include <utility>

#include "kernels/math/philox.h"
#include "kernels/math/simd/batch.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

namespace gs::math {

using Words [[gnu::vector_size(sizeof(Batch<double>))]] = uint64_t;

// The 64-bit products of the lower halves. GCC does not find the instruction for this by itself.
inline Words multiply_halves(Words a, Words b) {
  // NOLINTBEGIN(portability-simd-intrinsics): xsimd has no such product.
#if defined(__AVX512F__)
  return Words(_mm512_maskz_mul_epu32(0xff, __m512i(a), __m512i(b)));
#elif defined(__AVX2__)
  return Words(_mm256_mul_epu32(__m256i(a), __m256i(b)));
#elif defined(__SSE2__)
  return Words(_mm_mul_epu32(__m128i(a), __m128i(b)));
#else
  return (a & UINT32_MAX) * (b & UINT32_MAX);
#endif
  // NOLINTEND(portability-simd-intrinsics)
}

// Philox's four words, each in the lower half of a lane. The upper halves are ignored.
struct PhiloxLanes {
  void round(uint64_t k0, uint64_t k1) {
    const Words p0 = multiply_halves(c0, Words{} + kPhiloxFactor0);
    const Words p1 = multiply_halves(c2, Words{} + kPhiloxFactor1);
    *this = {p1 >> 32 ^ c1 ^ k0, p1, p0 >> 32 ^ c3 ^ k1, p0};
  }

  // `unit_interval` of the first 64 bits, and of the second.
  Batch<double> first_unit() const { return unit(c0, c1); }
  Batch<double> second_unit() const { return unit(c2, c3); }

  Words c0;
  Words c1;
  Words c2;
  Words c3;

  // Each word is put in the fraction of a power of two, since AVX2 cannot convert int64.
  static Batch<double> unit(Words low, Words high) {
    const auto fraction = [](Words word, double power) {
      return std::bit_cast<Batch<double>>(word | std::bit_cast<uint64_t>(power)) - power;
    };
    return fraction(high & UINT32_MAX, 0x1p20) + fraction(low & 0xFFFFF800, 0x1p-12);
  }
};

// The number of counters that are drawn together. Independent vectors hide the latency of a round.
inline constexpr int64_t kPhiloxVectors = Batch<double>::size == 8 ? 4 : 2;
inline constexpr int64_t kPhiloxGroup = kPhiloxVectors * Batch<double>::size;

// Calls `visit(i, lanes)` with the bits of the counters `first + (i + lane) * stride`, for all i
// below `count` rounded up to a multiple of kPhiloxGroup.
template <class Visit>
[[gnu::always_inline]] inline void for_philox_lanes(uint64_t key, uint64_t first, int64_t stride,
                                                    int64_t count, const Visit& visit) {
  constexpr int64_t kLanes = Batch<double>::size;
  Words counters{};
  for (int64_t lane = 0; lane < kLanes; ++lane) counters[lane] = first + lane * stride;
  for (int64_t done = 0; done < count; done += kPhiloxGroup) {
    std::array<PhiloxLanes, kPhiloxVectors> states;
#pragma GCC unroll 4
    for (PhiloxLanes& state : states) {
      state = {counters, counters >> 32, Words{}, Words{}};
      counters += static_cast<uint64_t>(kLanes * stride);
    }
#pragma GCC unroll 10
    for (uint64_t round = 0; round < kPhiloxRounds; ++round) {
#pragma GCC unroll 4
      for (PhiloxLanes& state : states) {
        state.round(key + round * kPhiloxKeyStep0, (key >> 32) + round * kPhiloxKeyStep1);
      }
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < kPhiloxVectors; ++i) visit(done + i * kLanes, states[i]);
  }
}

// Sets to[i] to `unit_uniform<T>(key, first + i * stride)`.
template <class T>
void fill_uniform(uint64_t key, uint64_t first, int64_t stride, int64_t count, T* to) {
  int64_t done = count / kPhiloxGroup * kPhiloxGroup;
  for_philox_lanes(key, first, stride, done, [&](int64_t i, const PhiloxLanes& drawn) {
    using Doubles [[gnu::vector_size(sizeof(Words))]] = double;
    using Values [[gnu::vector_size(Batch<double>::size * sizeof(T))]] = T;
    const auto values = __builtin_convertvector(std::bit_cast<Doubles>(drawn.first_unit()), Values);
    std::memcpy(to + i, &values, sizeof values);
  });
  // The scalar code takes over at a number that was rounded up to 1.
  for (int64_t i = 0; i < done; i += Batch<T>::size) {
    if (xsimd::any(Batch<T>::load_unaligned(to + i) == Batch<T>(T(1)))) done = i;
  }
  for (int64_t i = done; i < count; ++i) to[i] = unit_uniform<T>(key, first + i * stride);
}

}  // namespace gs::math
