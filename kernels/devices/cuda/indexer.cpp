// Merges the axes of several operands, on the host.
#include "kernels/devices/cuda/indexer.h"

namespace gs::cuda {
namespace {

// Returns the stride of the axis that lies `back` before the last, or 0 where the operand is
// broadcast.
int64_t stride_of(const Geometry* operand, size_t back) {
  if (operand == nullptr || back >= operand->shape.size()) return 0;
  const size_t axis = operand->shape.size() - 1 - back;
  return operand->shape[axis] == 1 ? 0 : operand->strides[axis];
}

}  // namespace

MergedAxes::MergedAxes(const Dims& shape, std::span<const Geometry* const> operands)
    : operands_(operands.size()) {
  for (size_t back = 0; back < shape.size(); ++back) {
    const int64_t size = shape[shape.size() - 1 - back];
    if (size == 1) continue;
    bool merges = rank() > 0;
    for (size_t i = 0; i < operands_ && merges; ++i) {
      merges = stride_of(operands[i], back) == stride(rank() - 1, i) * sizes_.back();
    }
    if (merges) {
      sizes_.back() *= size;
      continue;
    }
    sizes_.push_back(size);
    for (const Geometry* operand : operands) strides_.push_back(stride_of(operand, back));
  }
}

}  // namespace gs::cuda
