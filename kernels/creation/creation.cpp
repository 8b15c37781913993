// The kernels of `arange`, `linspace` and `_repeat_indices`, for every device.
#include <algorithm>
#include <optional>

#include "kernels/creation/creation.h"
#include "runtime/tensor/copy.h"

namespace gs::portable::kernels {
namespace {

using MaybeDType = std::optional<DType>;

void generate(const Array& out, const Range& range) {
  static constinit const Kernel<RangeKernel> kernel(kRangeKey);
  if (out.numel() > 0) kernel.on(out.place())(range, out);
}

}  // namespace

void arange(Scalar start, Scalar /*end*/, Scalar step, const MaybeDType& /*dtype*/,
            const Array& out) {
  // Small integers are exact in float64, from which floats are converted faster.
  const double reach =
      std::abs(start.real()) + std::abs(step.real()) * static_cast<double>(out.numel());
  if (start.kind() == Kind::Float || step.kind() == Kind::Float ||
      (is_float(out.dtype()) && reach < 0x1p52)) {
    generate(out, math::Arange<double>{start.real(), step.real()});
  } else {
    generate(out, math::Arange<int64_t>{start.integer(), step.integer()});
  }
}

void arange_to(const Array& /*end*/, const Array& out) {
  generate(out, math::Arange<int64_t>{0, 1});
}

void repeat_indices(const Ints& counts, int64_t size, const Array& out) {
  if (out.numel() == 0) return;
  const Array positions = out.place().is_cpu() ? out : Array(out.shape(), DType::Int64);
  auto* next = positions.data<int64_t>();
  for (int64_t i = 0; i < size; ++i) next = std::fill_n(next, counts[counts.size() > 1 ? i : 0], i);
  copy_array(positions, out);
}

void linspace(double start, double stop, int64_t num, const MaybeDType& /*dtype*/,
              const Array& out) {
  const double step = (stop - start) / static_cast<double>(std::max<int64_t>(num - 1, 1));
  generate(out, math::Linspace{{start, step}, num - 1, stop});
}

}  // namespace gs::portable::kernels
