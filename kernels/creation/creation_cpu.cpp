// Fills a tensor with evenly spaced numbers on the CPU.
#include "kernels/creation/creation.h"
#include "kernels/loops/cpu/generate.h"

namespace gs::cpu {
namespace {

void fill_range(const Range& range, const Array& out) {
  std::visit([&](const auto& element) { generate(element, out); }, range);
}

const KernelRegistration registration(DeviceKind::Cpu, {{kRangeKey, fill_range}});

}  // namespace
}  // namespace gs::cpu
