// The hand-written kernel of ops.yaml.
#include "kernels/devices/cpu/strided_access.h"

namespace strained::cpu::kernels {

void running_sum(const gs::Array& x, const gs::Array& out) {
  gs::cpu::copy(x, out);
  if (out.ndim() == 0 || out.numel() == 0) return;
  const int64_t row = out.numel() / out.shape()[0];
  auto* const values = out.data<double>();
  for (int64_t i = row; i < out.numel(); ++i) values[i] += values[i - row];
}

}  // namespace strained::cpu::kernels
