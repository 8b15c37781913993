// The kernels of the random ops, for every device.
#include <numeric>
#include <optional>

#include "kernels/random/random.h"
#include "runtime/tensor/copy.h"

namespace gs::portable::kernels {
namespace {

using MaybeDType = std::optional<DType>;
using math::RandomBits;

void generate(const Array& out, const Distribution& distribution) {
  static constinit const Kernel<RandomKernel> kernel(kRandomKey);
  if (out.numel() > 0) kernel.on(out.place())(distribution, out);
}

}  // namespace

void uniform(const Ints& /*shape*/, const MaybeDType& /*dtype*/, double min, double max,
             int64_t seed, const Array& out) {
  generate(out, math::Uniform{RandomBits(out.numel(), seed), min, max, out.dtype()});
}

void gaussian(const Ints& /*shape*/, double mean, double deviation, const MaybeDType& /*dtype*/,
              const Array& out) {
  generate(out, math::Gaussian{RandomBits(out.numel()), mean, deviation});
}

void bernoulli_mask(const Ints& /*shape*/, double probability, const Array& out) {
  generate(out, math::Bernoulli(out.numel(), probability > 0 ? std::min(probability, 1.0) : 0.0));
}

void randint(int64_t low, int64_t high, const Ints& /*shape*/, const MaybeDType& /*dtype*/,
             const Array& out) {
  const uint64_t span = std::max<uint64_t>(static_cast<uint64_t>(high) - low, 1);
  generate(out, math::UniformIntegers{RandomBits(out.numel()), low, span});
}

// A Fisher-Yates shuffle. Each swap depends on those before it, so the CPU does it for every
// device.
void randperm(int64_t n, DType /*dtype*/, const Array& out) {
  const RandomBits bits(n);
  const bool direct = out.place().is_cpu() && out.dtype() == DType::Int64;
  const Array shuffled = direct ? out : Array({n}, DType::Int64);
  auto* const order = shuffled.data<int64_t>();
  std::iota(order, order + n, 0);
  for (int64_t i = n - 1; i > 0; --i) std::swap(order[i], order[bits.below(i + 1, i)]);
  copy_array(shuffled, out);
}

}  // namespace gs::portable::kernels
