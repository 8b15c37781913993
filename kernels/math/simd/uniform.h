// `unit_uniform` of philox.h for many counters at once.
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
namespace detail {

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

  Words c0;
  Words c1;
  Words c2;
  Words c3;
};

}  // namespace detail

// Sets to[i] to `unit_uniform<T>(key, first + i * stride)`.
template <class T>
void fill_uniform(uint64_t key, uint64_t first, int64_t stride, int64_t count, T* to) {
  using detail::Words;
  constexpr int64_t kLanes = sizeof(Words) / sizeof(uint64_t);
  constexpr int64_t kAtOnce = 4;  // Independent vectors, which hide the latency of a round.
  Words counters{};
  for (int64_t lane = 0; lane < kLanes; ++lane) counters[lane] = first + lane * stride;
  int64_t done = 0;
  for (; done + kAtOnce * kLanes <= count; done += kAtOnce * kLanes) {
    std::array<detail::PhiloxLanes, kAtOnce> states;
#pragma GCC unroll 4
    for (detail::PhiloxLanes& state : states) {
      state = {counters, counters >> 32, Words{}, Words{}};
      counters += static_cast<uint64_t>(kLanes * stride);
    }
#pragma GCC unroll 10
    for (uint64_t round = 0; round < kPhiloxRounds; ++round) {
#pragma GCC unroll 4
      for (detail::PhiloxLanes& state : states) {
        state.round(key + round * kPhiloxKeyStep0, (key >> 32) + round * kPhiloxKeyStep1);
      }
    }
    T* next = to + done;
#pragma GCC unroll 4
    for (const detail::PhiloxLanes& state : states) {
      using Signed [[gnu::vector_size(sizeof(Words))]] = int64_t;
      using Doubles [[gnu::vector_size(sizeof(Words))]] = double;
      using Values [[gnu::vector_size(kLanes * sizeof(T))]] = T;
      const Words bits = (state.c1 << 32 | (state.c0 & UINT32_MAX)) >> 11;
      const Doubles wide = __builtin_convertvector(Signed(bits), Doubles) * 0x1p-53;
      const Values values = __builtin_convertvector(wide, Values);
      std::memcpy(std::exchange(next, next + kLanes), &values, sizeof values);
    }
  }
  // The scalar code takes over at a number that was rounded up to 1.
  for (int64_t i = 0; i < done; i += Batch<T>::size) {
    if (xsimd::any(Batch<T>::load_unaligned(to + i) == Batch<T>(T(1)))) done = i;
  }
  for (int64_t i = done; i < count; ++i) to[i] = unit_uniform<T>(key, first + i * stride);
}

}  // namespace gs::math
