// Fills a tensor with evenly spaced numbers on CUDA.
#include "kernels/creation/creation.h"
#include "kernels/loops/cuda/generate.cuh"

namespace gs::cuda {
namespace {

void fill_range(const Range& range, const Array& out) {
  std::visit([&](const auto& element) { generate(element, out); }, range);
}

const KernelRegistration registration(DeviceKind::Cuda, {{kRangeKey, fill_range}});

}  // namespace
}  // namespace gs::cuda
