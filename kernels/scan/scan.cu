// Scans on CUDA, and the linear recurrence state = factor * state + term. One thread takes a whole
// row of the recurrence, because a parallel scan would multiply the factors together first, and
// could overflow where the recurrence does not.
#include <optional>

#include "kernels/devices/cuda/elements.cuh"
#include "kernels/loops/axis_split.h"
#include "kernels/loops/cuda/for_each.cuh"
#include "kernels/scan/scan.h"

namespace gs::cuda::kernels {
namespace {

template <class T>
__global__ void recurrence_kernel(const T* __restrict__ factors, const T* __restrict__ terms,
                                  int64_t rows, int64_t length, double state, bool reverse,
                                  T* __restrict__ out) {
  const int64_t row = thread_position();
  if (row >= rows) return;
  for (int64_t i = 0; i < length; ++i) {
    const int64_t at = row * length + (reverse ? length - 1 - i : i);
    out[at] = static_cast<T>(state);
    state = factors[at] * state + terms[at];
  }
}

const KernelRegistration registration(DeviceKind::Cuda, {{kScanKey, for_each_index<ScanJob>}});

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
    launch(Device::use(out.place()), split.outer(), recurrence_kernel<T>, pointer<const T>(factors),
           pointer<const T>(terms), split.outer(), split.length(), initial, reverse,
           pointer<T>(result.array()));
  });
  result.finish();
}

}  // namespace gs::cuda::kernels
