// Fills a tensor with random numbers on the CPU.
#include "kernels/loops/cpu/generate.h"
#include "kernels/random/random.h"

namespace gs::cpu {
namespace {

using cpu::generate;

// Four elements share one draw. Each block starts at a draw's first, and has room for its last.
void generate(const math::Coins& coins, const Array& out) {
  constexpr int64_t kShare = math::Coins::kShare;
  const auto fill_block = [&](int64_t at, int64_t count, int64_t* block) {
    for (int64_t i = 0; i < count; i += kShare) {
      const auto drawn = coins.bits((at + i) / kShare);
#pragma GCC unroll 4
      for (int64_t which = 0; which < kShare; ++which) block[i + which] = coins.toss(drawn, which);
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
