// Scans on the CPU, and the linear recurrence state = factor * state + term. The gradient of the
// recurrence is the same recurrence in reverse. It gives products exact derivatives even at zeros.
#include <optional>

#include "kernels/loops/axis_split.h"
#include "kernels/loops/cpu/for_each.h"
#include "kernels/scan/scan.h"
#include "runtime/tensor/element.h"

namespace gs::cpu::kernels {
namespace {

const KernelRegistration registration(DeviceKind::Cpu, {{kScanKey, for_each_index<ScanJob>}});

}  // namespace

void linear_recurrence(const Array& factor, const Array& term, double initial,
                       const std::optional<Ints>& axis, bool reverse, const Array& out) {
  if (out.numel() == 0) return;
  const DType compute = compute_dtype(out.dtype());
  const AxisSplit split(out.shape(), normalize_axes(axis, out.ndim()), true);
  const Array factors = split.input(factor, compute);
  const Array terms = split.input(term, compute);
  const Staged result = split.output(out, compute);
  visit_float_compute(compute, [&]<class T>(T) {
    for (int64_t row = 0; row < split.outer(); ++row) {
      double state = initial;
      for (int64_t i = 0; i < split.length(); ++i) {
        const int64_t at = row * split.length() + (reverse ? split.length() - 1 - i : i);
        result.data<T>()[at] = static_cast<T>(state);
        state = factors.data<T>()[at] * state + terms.data<T>()[at];
      }
    }
  });
  result.finish();
}

}  // namespace gs::cpu::kernels
