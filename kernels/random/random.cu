// Fills a tensor with random numbers on CUDA.
#include "kernels/loops/cuda/generate.cuh"
#include "kernels/random/random.h"

namespace gs::cuda {
namespace {

void fill_random(const Distribution& distribution, const Array& out) {
  std::visit([&](const auto& element) { generate(element, out); }, distribution);
}

const KernelRegistration registration(DeviceKind::Cuda, {{kRandomKey, fill_random}});

}  // namespace
}  // namespace gs::cuda
