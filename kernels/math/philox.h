// Philox4x32-10 (Salmon et al., 2011): random bits as a pure function of a key and a counter,
// so results do not depend on the thread count or the device.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/tensor/element.h"

namespace gs::math {

inline constexpr int kPhiloxRounds = 10;
inline constexpr uint64_t kPhiloxFactor0 = 0xD2511F53;
inline constexpr uint64_t kPhiloxFactor1 = 0xCD9E8D57;
inline constexpr uint32_t kPhiloxKeyStep0 = 0x9E3779B9;
inline constexpr uint32_t kPhiloxKeyStep1 = 0xBB67AE85;

GS_HOST_DEVICE inline std::array<uint64_t, 2> philox(uint64_t key, uint64_t counter) {
  auto k0 = static_cast<uint32_t>(key);
  auto k1 = static_cast<uint32_t>(key >> 32);
  std::array<uint32_t, 4> c{static_cast<uint32_t>(counter), static_cast<uint32_t>(counter >> 32)};
  for (int round = 0; round < kPhiloxRounds;
       ++round, k0 += kPhiloxKeyStep0, k1 += kPhiloxKeyStep1) {
    const uint64_t p0 = kPhiloxFactor0 * c[0];
    const uint64_t p1 = kPhiloxFactor1 * c[2];
    c = {static_cast<uint32_t>(p1 >> 32) ^ c[1] ^ k0, static_cast<uint32_t>(p1),
         static_cast<uint32_t>(p0 >> 32) ^ c[3] ^ k1, static_cast<uint32_t>(p0)};
  }
  return {uint64_t{c[1]} << 32 | c[0], uint64_t{c[3]} << 32 | c[2]};
}

// Maps the upper 53 bits to a double in [0, 1).
GS_HOST_DEVICE inline double unit_interval(uint64_t bits) {
  return static_cast<double>(bits >> 11) * 0x1p-53;
}

// The number in [0, 1) that `rand` draws at this counter. One that rounds up to 1 is drawn again,
// with its own bits as the key.
template <class T>
GS_HOST_DEVICE T unit_uniform(uint64_t key, uint64_t counter) {
  std::array<uint64_t, 2> bits{key, counter};
  while (true) {
    bits = philox(bits[0], bits[1]);
    if (const auto value = static_cast<T>(unit_interval(bits[0])); value < 1) return value;
  }
}

}  // namespace gs::math
