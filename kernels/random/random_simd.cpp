// Fills a tensor with random numbers on the CPU. It draws the bits of many positions at once, and
// gives the numbers that the functors of distributions.h define.
#include "kernels/loops/cpu/generate.h"
#include "kernels/math/simd/log.h"
#include "kernels/math/simd/uniform.h"
#include "kernels/random/random.h"

namespace gs::cpu {
namespace {

using math::PhiloxLanes;
using Doubles = math::Batch<double>;
using L = Lanes<double>;

// Calls `visit(i, drawn)` with the bits of the positions from `at + i` on. It rounds `count` up to
// whole groups of vectors, for which a block of `generate_blocks` has room.
template <class Visit>
void for_draws(const math::RandomBits& bits, int64_t at, int64_t count, const Visit& visit) {
  math::for_philox_lanes(bits.start.seed, bits.start.position + at, 1, count, visit);
}

// An upper bound for the distance by which rounding to `dtype` moves a value of this size.
double rounding_bound(DType dtype, double size) {
  return visit_dtype(dtype, [&]<class T>(T) -> double {
    if constexpr (Narrow<T>) {
      if (size > T{T::kLargest}.widen()) return INFINITY;
      return std::ldexp(size, T::kDropped - 23) + T{1}.widen();
    } else {
      using Limits = std::numeric_limits<T>;
      return size > static_cast<double>(Limits::max()) ? INFINITY
                                                       : size * Limits::epsilon() + Limits::min();
    }
  });
}

void draw(const math::Uniform& uniform, const Array& out) {
  // Only a value near an end may have to be drawn again, which the functor then does.
  const double margin = rounding_bound(out.dtype(), std::max(-uniform.min, uniform.max));
  const Doubles low(uniform.min == 0 ? 0 : uniform.min + margin);
  const Doubles high(uniform.max - margin);
  const auto fill_block = [&](int64_t at, int64_t count, double* block) {
    const Doubles least(uniform.min);
    const Doubles span(uniform.max - uniform.min);
    for_draws(uniform.bits, at, count, [&](int64_t i, const PhiloxLanes& drawn) {
      L::store(block + i, least + span * drawn.first_unit());
    });
    for (int64_t i = 0; i < count; i += L::kCount) {
      const Doubles value = L::load(block + i);
      if (xsimd::all((low <= value) & (value < high))) continue;
      for (int64_t j = i; j < i + L::kCount; ++j) block[j] = uniform(at + j);
    }
  };
  generate_blocks<double>(fill_block, out);
}

// Computes cos(2 pi u) for u in [0, 1), as the sine of an angle of at most a quarter turn.
Doubles cosine_of_turn(Doubles u) {
  const Doubles angle = (math::abs(u - 0.5) - 0.25) * (2 * std::numbers::pi);
  const Doubles squared = math::neg(angle * angle);
  Doubles series(math::detail::kInverseFactorial<double, 19>);
  [&]<int... I>(std::integer_sequence<int, I...>) {
    ((series = math::multiply_add(series, squared,
                                  Doubles(math::detail::kInverseFactorial<double, 17 - 2 * I>))),
     ...);
  }
  (std::make_integer_sequence<int, 9>());
  return angle * series;
}

void draw(const math::Gaussian& gaussian, const Array& out) {
  // Vector functions differ from libm in the last bit of a float64. A narrower result hides that.
  if (out.dtype() == DType::Float64) return generate(gaussian, out);
  const auto fill_block = [&](int64_t at, int64_t count, double* block) {
    std::array<double, kBlockBytes / sizeof(double)> turns;
    for_draws(gaussian.bits, at, count, [&](int64_t i, const PhiloxLanes& drawn) {
      L::store(block + i, 1.0 - drawn.first_unit());
      L::store(&turns[i], drawn.second_unit());
    });
    // Short loops let the processor overlap more iterations.
    for (int64_t i = 0; i < count; i += L::kCount)
      L::store(block + i, math::log(L::load(block + i)));
    for (int64_t i = 0; i < count; i += L::kCount) {
      const Doubles radius = math::sqrt(L::load(block + i) * -2.0) * gaussian.deviation;
      L::store(block + i, radius * cosine_of_turn(L::load(&turns[i])) + gaussian.mean);
    }
  };
  generate_blocks<double>(fill_block, out);
}

// A block starts at a multiple of four, so each draw serves four of its elements.
void draw(const math::Bernoulli& bernoulli, const Array& out) {
  using math::Words;
  using Quads [[gnu::vector_size(sizeof(Words) / 2)]] = uint32_t;
  constexpr int64_t kPerDraw = math::Bernoulli::kPerDraw;
  const auto fill_block = [&](int64_t at, int64_t count, bool* block) {
    const Words threshold = Words{} + bernoulli.threshold;
    const auto is_below = [&](Words word) { return ((word & UINT32_MAX) - threshold) >> 63; };
    for_draws(bernoulli.bits, at / kPerDraw, (count + kPerDraw - 1) / kPerDraw,
              [&](int64_t i, const PhiloxLanes& drawn) {
                const Words flags = is_below(drawn.c0) | is_below(drawn.c1) << 8 |
                                    is_below(drawn.c2) << 16 | is_below(drawn.c3) << 24;
                const auto quads = __builtin_convertvector(flags, Quads);
                std::memcpy(block + i * kPerDraw, &quads, sizeof quads);
              });
  };
  generate_blocks<bool>(fill_block, out);
}

// The 128 bits are reduced a word at a time, each times its weight modulo the span.
void draw(const math::UniformIntegers& integers, const Array& out) {
  using math::Words;
  const uint64_t span = integers.span;
  if (span >= 1 << 30) return generate(integers, out);
  std::array<uint64_t, 4> weights{1};
  for (size_t i = 1; i < weights.size(); ++i) weights[i] = (weights[i - 1] << 32) % span;
  const uint64_t inverse = UINT64_MAX / span;
  const auto fill_block = [=](int64_t at, int64_t count, int64_t* block) {
    for_draws(integers.bits, at, count, [&](int64_t i, const PhiloxLanes& drawn) {
      const auto weighed = [&](Words word, size_t which) {
        return math::multiply_halves(word, Words{} + weights[which]);
      };
      const Words sum =
          weighed(drawn.c0, 0) + weighed(drawn.c1, 1) + weighed(drawn.c2, 2) + weighed(drawn.c3, 3);
      std::memcpy(block + i, &sum, sizeof sum);
    });
    for (int64_t i = 0; i < count; ++i) {
      const auto sum = static_cast<uint64_t>(block[i]);
      const uint64_t rest = sum - static_cast<uint64_t>(__uint128_t{sum} * inverse >> 64) * span;
      block[i] = static_cast<int64_t>(integers.low + std::min(rest, rest - span));
    }
  };
  generate_blocks<int64_t>(fill_block, out);
}

void fill_random(const Distribution& distribution, const Array& out) {
  std::visit([&](const auto& element) { draw(element, out); }, distribution);
}

const KernelRegistration registration(DeviceKind::Cpu, {{kRandomKey, fill_random}});

}  // namespace
}  // namespace gs::cpu
