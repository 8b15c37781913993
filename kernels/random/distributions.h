// Random distributions, each as a functor that returns element i of a tensor. All devices share
// them, so a seed gives the same random numbers on each.
#pragma once

#include <cmath>
#include <numbers>

#include "kernels/math/philox.h"
#include "runtime/tensor/random.h"

namespace gs::math {

// Reserves `count` positions of the random stream, and gives 128 random bits for each.
struct RandomBits {
  RandomBits() = default;
  // A seed other than zero selects a stream of its own, and does not advance the global one.
  explicit RandomBits(int64_t count, int64_t seed = 0)
      : start(seed == 0 ? reserve_random(count) : RandomState{static_cast<uint64_t>(seed), 0}) {}

  GS_HOST_DEVICE std::array<uint64_t, 2> operator()(int64_t i) const {
    return philox(start.seed, start.position + i);
  }
  // Returns an integer in [0, bound). With 128 bits, the bias of the modulo is negligible.
  GS_HOST_DEVICE uint64_t below(uint64_t bound, int64_t i) const {
    const std::array<uint64_t, 2> bits = (*this)(i);
    return static_cast<uint64_t>((__uint128_t{bits[1]} << 64 | bits[0]) % bound);
  }

  RandomState start{};
};

// Uniform on [min, max), even after the value is rounded to `dtype`.
struct Uniform {
  GS_HOST_DEVICE double operator()(int64_t i) const {
    // If rounding takes a value out of the range, it is drawn again, with its own bits as the key.
    auto drawn = bits(i);
    for (int attempt = 0; attempt < 64; ++attempt, drawn = philox(drawn[0], drawn[1])) {
      const double value = min + (max - min) * unit_interval(drawn[0]);
      const double stored =
          visit_dtype(dtype, [&]<class T>(T) { return convert<double>(convert<T>(value)); });
      if (stored >= min && stored < max) return value;
    }
    return min;
  }

  RandomBits bits;
  double min;
  double max;
  DType dtype;
};

// The normal distribution, by the Box-Muller transform.
struct Gaussian {
  GS_HOST_DEVICE double operator()(int64_t i) const {
    const std::array<uint64_t, 2> drawn = bits(i);
    const double radius = std::sqrt(-2 * std::log(1 - unit_interval(drawn[0])));
    return mean + deviation * radius * std::cos(2 * std::numbers::pi * unit_interval(drawn[1]));
  }

  RandomBits bits;
  double mean;
  double deviation;
};

// Gives 1 with a probability, and otherwise 0. Four consecutive elements share one 128-bit draw.
struct Bernoulli {
  static constexpr int64_t kPerDraw = 4;

  Bernoulli() = default;
  Bernoulli(int64_t count, double probability)
      : bits((count + kPerDraw - 1) / kPerDraw),
        threshold(static_cast<uint64_t>(std::round(probability * 0x1p32))) {}

  // Compares 32-bit word `which` of a draw with the threshold.
  GS_HOST_DEVICE int64_t sample(const std::array<uint64_t, 2>& drawn, int64_t which) const {
    return static_cast<uint32_t>((which < 2 ? drawn[0] : drawn[1]) >> which % 2 * 32) < threshold;
  }
  GS_HOST_DEVICE int64_t operator()(int64_t i) const {
    return sample(bits(i / kPerDraw), i % kPerDraw);
  }

  RandomBits bits;
  uint64_t threshold = 0;
};

// Uniform on the integers in [low, low + span).
struct UniformIntegers {
  GS_HOST_DEVICE int64_t operator()(int64_t i) const {
    return static_cast<int64_t>(low + bits.below(span, i));
  }

  RandomBits bits;
  int64_t low;
  uint64_t span;
};

}  // namespace gs::math
