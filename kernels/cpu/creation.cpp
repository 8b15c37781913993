// Kernels that make a tensor from numbers alone, random ones among them.
#include <cmath>
#include <numbers>
#include <numeric>
#include <optional>

#include "kernels/cpu/walk.h"
#include "kernels/math/philox.h"
#include "runtime/core/element.h"
#include "runtime/core/random.h"
#include "runtime/core/thread_pool.h"

namespace gs::cpu::kernels {
namespace {

using MaybeDType = std::optional<DType>;

// Sets element i of `out` to `element(i)`, a double or an int64_t.
template <class Element>
void generate(const Array& out, const Element& element) {
  using T = decltype(element(int64_t{}));
  if (out.numel() == 0) return;
  const Walk target(out, out.shape());
  parallel_for(out.numel(), kTaskElements / 8, [&](int64_t begin, int64_t end) {
    std::array<T, kBlockBytes / sizeof(T)> block;
    for (int64_t at = begin; at < end; at += std::ssize(block)) {
      const int64_t count = std::min<int64_t>(block.size(), end - at);
      for (int64_t i = 0; i < count; ++i) block[i] = element(at + i);
      target.write(at, count, reinterpret_cast<std::byte*>(block.data()), Scalar(T{}).data_dtype());
    }
  });
}

// 128 random bits for each element. A seed other than zero leaves the global stream alone.
auto random_bits(int64_t count, int64_t seed = 0) {
  const RandomState state =
      seed == 0 ? reserve_random(count) : RandomState{static_cast<uint64_t>(seed), 0};
  return [state](int64_t i) { return math::philox(state.seed, state.position + i); };
}

uint64_t below(uint64_t bound, const std::array<uint64_t, 2>& bits) {
  return static_cast<uint64_t>((__uint128_t{bits[1]} << 64 | bits[0]) % bound);
}

}  // namespace

void full(const Ints& /*shape*/, Scalar value, const MaybeDType& /*dtype*/, const Array& out) {
  fill(out, value);
}

void arange(Scalar start, Scalar /*end*/, Scalar step, const MaybeDType& /*dtype*/,
            const Array& out) {
  if (start.kind() == Kind::Float || step.kind() == Kind::Float) {
    generate(out, [&](int64_t i) { return start.real() + static_cast<double>(i) * step.real(); });
  } else {
    generate(out, [&](int64_t i) { return start.integer() + i * step.integer(); });
  }
}

void linspace(double start, double stop, int64_t num, const MaybeDType& /*dtype*/,
              const Array& out) {
  const double step = (stop - start) / static_cast<double>(std::max<int64_t>(num - 1, 1));
  generate(out, [&](int64_t i) {
    return i > 0 && i == num - 1 ? stop : start + static_cast<double>(i) * step;
  });
}

void uniform(const Ints& /*shape*/, const MaybeDType& /*dtype*/, double min, double max,
             int64_t seed, const Array& out) {
  const auto bits = random_bits(out.numel(), seed);
  const auto as_stored = visit_dtype(out.dtype(), []<class T>(T) {
    return +[](double value) { return convert<double>(convert<T>(value)); };
  });
  generate(out, [&](int64_t i) {
    // A value that rounds to the open end is drawn again, from a stream that its own bits key.
    auto drawn = bits(i);
    for (int attempt = 0; attempt < 64; ++attempt, drawn = math::philox(drawn[0], drawn[1])) {
      const double value = min + (max - min) * math::unit_interval(drawn[0]);
      if (as_stored(value) < max) return value;
    }
    return min;
  });
}

void gaussian(const Ints& /*shape*/, double mean, double deviation, const MaybeDType& /*dtype*/,
              const Array& out) {
  const auto bits = random_bits(out.numel());
  generate(out, [&](int64_t i) {
    const auto [first, second] = bits(i);
    const double radius = std::sqrt(-2 * std::log(1 - math::unit_interval(first)));
    return mean + deviation * radius * std::cos(2 * std::numbers::pi * math::unit_interval(second));
  });
}

void randint(int64_t low, int64_t high, const Ints& /*shape*/, const MaybeDType& /*dtype*/,
             const Array& out) {
  const auto bits = random_bits(out.numel());
  const uint64_t span = std::max<uint64_t>(static_cast<uint64_t>(high) - low, 1);
  generate(out, [&](int64_t i) { return static_cast<int64_t>(low + below(span, bits(i))); });
}

void randperm(int64_t n, DType /*dtype*/, const Array& out) {
  const auto bits = random_bits(n);
  const Staged staged(out, DType::Int64);
  auto* const order = staged.data<int64_t>();
  std::iota(order, order + n, 0);
  for (int64_t i = n - 1; i > 0; --i) std::swap(order[i], order[below(i + 1, bits(i))]);
  staged.finish();
}

}  // namespace gs::cpu::kernels
