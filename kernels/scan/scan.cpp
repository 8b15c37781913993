// The kernels of `cumsum`, `cumprod`, `cummax` and `cummin`, for every device.
#include "kernels/scan/scan.h"

#include "kernels/loops/axis_split.h"

namespace gs::portable::kernels {
namespace {

constinit const Kernel<ScanKernel> kRun(kScanKey);

void accumulate(const Array& x, int64_t axis, bool multiplies, bool reverse, const Array& out) {
  if (out.numel() == 0) return;
  const AxisSplit split(x.shape(), normalize_axes(Ints(axis), x.ndim()), false);
  const Array input = split.input(x, compute_dtype(x.dtype()));
  const Staged result = split.output(out, input.dtype());
  visit_compute(x.dtype(), [&]<class T>(T) {
    const math::Cumulative<T> job{
        {split.length(), split.inner()}, multiplies, reverse, input.data<T>(), result.data<T>()};
    kRun.on(out.place())(job, split.outer() * split.inner(), split.length(), out.place());
  });
  result.finish();
}

}  // namespace

void cumsum(const Array& x, int64_t axis, bool reverse, const Array& out) {
  accumulate(x, axis, false, reverse, out);
}

void cumprod(const Array& x, int64_t axis, const Array& out) {
  accumulate(x, axis, true, false, out);
}

void cum_extreme(const Array& x, int64_t axis, bool largest, const Array& values,
                 const Array& out) {
  if (out.numel() == 0) return;
  const AxisSplit split(x.shape(), normalize_axes(Ints(axis), x.ndim()), false);
  const Array input = split.input(x, compute_dtype(x.dtype()));
  const Staged result = split.output(out, DType::Int64);
  const Staged extremes = split.output(values, input.dtype());
  visit_compute(x.dtype(), [&]<class T>(T) {
    const math::CumulativeArgExtreme<T> job{{split.length(), split.inner()},
                                            largest,
                                            input.data<T>(),
                                            extremes.data<T>(),
                                            result.data<int64_t>()};
    kRun.on(out.place())(job, split.outer() * split.inner(), split.length(), out.place());
  });
  extremes.finish();
  result.finish();
}

}  // namespace gs::portable::kernels
