// Fills a tensor with random numbers on the CPU.
#include "kernels/loops/cpu/generate.h"
#include "kernels/random/random.h"

namespace gs::cpu {
namespace {

using cpu::generate;

// This overload computes each draw once for its four elements. A block starts at a multiple of four
// and has room for a multiple of four, so the last draw may be written whole.
void generate(const math::Bernoulli& bernoulli, const Array& out) {
  constexpr int64_t kPerDraw = math::Bernoulli::kPerDraw;
  const auto fill_block = [&](int64_t at, int64_t count, int64_t* block) {
    for (int64_t i = 0; i < count; i += kPerDraw) {
      const auto drawn = bernoulli.bits((at + i) / kPerDraw);
#pragma GCC unroll 4
      for (int64_t which = 0; which < kPerDraw; ++which)
        block[i + which] = bernoulli.sample(drawn, which);
    }
  };
  generate_blocks<int64_t>(fill_block, out);
}

void fill_random(const Distribution& distribution, const Array& out) {
  std::visit([&](const auto& element) { generate(element, out); }, distribution);
}

const KernelRegistration registration(DeviceKind::Cpu, {{kRandomKey, fill_random}});

}  // namespace
}  // namespace gs::cpu
