// Fills a tensor from a sequence.
#include "kernels/devices/cpu/strided_access.h"
#include "kernels/random/random.h"
#include "runtime/base/thread_pool.h"

namespace gs::cpu {
namespace {

template <class Element, class T>
void fill_block(const Element& element, int64_t at, int64_t count, T* block) {
  for (int64_t i = 0; i < count; ++i) block[i] = element(at + i);
}

// Blocks start, and could end, where a draw does.
void fill_block(const math::Coins& coins, int64_t at, int64_t count, int64_t* block) {
  constexpr int64_t kShare = math::Coins::kShare;
  for (int64_t i = 0; i < count; i += kShare) {
    const auto drawn = coins.bits((at + i) / kShare);
#pragma GCC unroll 4
    for (int64_t which = 0; which < kShare; ++which) block[i + which] = coins.toss(drawn, which);
  }
}

template <class Element>
void generate_from(const Element& element, const Array& out) {
  using T = decltype(element(int64_t{}));
  const Walk target(out, out.shape());
  parallel_for(out.numel(), kTaskElements / 8, [&](int64_t begin, int64_t end) {
    std::array<T, kBlockBytes / sizeof(T)> block;
    for (int64_t at = begin; at < end; at += std::ssize(block)) {
      const int64_t count = std::min<int64_t>(block.size(), end - at);
      fill_block(element, at, count, block.data());
      target.write(at, count, reinterpret_cast<std::byte*>(block.data()), Scalar(T{}).data_dtype());
    }
  });
}

void generate(const Sequence& sequence, const Array& out) {
  std::visit([&](const auto& element) { generate_from(element, out); }, sequence);
}

const KernelRegistration registration(DeviceKind::Cpu, {{kGenerateKey, generate}});

}  // namespace
}  // namespace gs::cpu
