// The kernels of the pools and their gradients, for every device.
#include "kernels/pool/pool.h"

#include <algorithm>

#include "kernels/math/long_sums.h"
#include "kernels/pool/shapes.h"
#include "kernels/pool/vector_pool.h"
#include "runtime/tensor/copy.h"

namespace gs::portable::kernels {
namespace {

using math::Windows;
using shapes::pool_windows;

// Tries the device's vectorized kernel, and returns whether it did the work.
bool pool_in_vectors(const Array& x, const Array& values, std::optional<math::Averaging> averaging,
                     const Windows& windows, DType compute, const Array& out) {
  static constinit const Kernel<VectorPoolKernel> kernel(kVectorPoolKey);
  return out.numel() > 0 && kernel.on(out.place())(x, values, averaging, windows, compute, out);
}

// Runs a per-window functor. `make_job(T{})` makes it, for the C++ type T of the dtype `compute`.
template <class MakeJob>
void pool(const Windows& windows, DType compute, const Array& out, const MakeJob& make_job) {
  static constinit const Kernel<PoolKernel> kernel(kPoolKey);
  if (out.numel() == 0) return;
  const Staged result(out, is_float(out.dtype()) ? compute : out.dtype());
  visit_float_compute(
      compute, [&](auto zero) { kernel.on(out.place())(make_job(zero), windows, result.array()); });
  result.finish();
}

// Estimates how many windows cover one element, which is how many terms its gradient sums.
int64_t overlap(const Windows& windows) {
  const auto along = [](const math::WindowAxis& axis) {
    return axis.adaptive ? math::WindowAxis::ceil_div(axis.count, axis.input)
                         : std::min(axis.count, math::WindowAxis::ceil_div(axis.size, axis.stride));
  };
  return along(windows.depth) * along(windows.height) * along(windows.width);
}

void pool_backward(const Array& values, const Array& x, math::Averaging averaging,
                   const Windows& windows, DType compute, const Array& out) {
  static constinit const Kernel<PoolBackwardKernel> kernel(kPoolBackwardKey);
  if (out.numel() == 0) return;
  if (overlap(windows) > kMostFloat32Terms) compute = DType::Float64;
  const auto divides = x.defined() ? std::nullopt : std::optional(averaging);
  if (pool_in_vectors(x, values, divides, windows, compute, out)) return;
  const Staged result(out, compute);
  kernel.on(out.place())(dense(values, compute), x.defined() ? dense(x, compute) : x, averaging,
                         windows, result.array());
  result.finish();
}

// Returns a dtype that is wide enough for both. In a narrower one, distinct values of `x` could
// tie.
DType common_compute(const Array& values, const Array& x) {
  return promote_types(compute_dtype(values.dtype()), compute_dtype(x.dtype()));
}

}  // namespace

void max_pool(const Array& x, const Ints& size, const Ints& stride, const Padding& padding,
              std::string_view rule, const Array& out) {
  const Windows windows = pool_windows(x.shape(), size, stride, padding, rule);
  if (pool_in_vectors(x, {}, {}, windows, compute_dtype(x.dtype()), out)) return;
  const Array input = dense(x, compute_dtype(x.dtype()));
  pool(windows, input.dtype(), out,
       [&]<class T>(T) { return math::WindowMax<T>{input.data<T>()}; });
}

void max_pool_indices(const Array& x, const Ints& size, const Ints& stride, const Padding& padding,
                      std::string_view rule, const Array& out) {
  const Array input = dense(x, compute_dtype(x.dtype()));
  pool(pool_windows(x.shape(), size, stride, padding, rule), input.dtype(), out,
       [&]<class T>(T) { return math::WindowArgmax<T>{input.data<T>()}; });
}

void max_pool_gather(const Array& values, const Array& x, const Ints& size, const Ints& stride,
                     const Padding& padding, std::string_view rule, const Array& out) {
  const Array input = dense(x, common_compute(values, x));
  const Array read = dense(values, input.dtype());
  pool(pool_windows(x.shape(), size, stride, padding, rule), input.dtype(), out, [&]<class T>(T) {
    return math::MeanAtMaxima<T>{input.data<T>(), read.data<T>()};
  });
}

void max_pool_backward(const Array& values, const Array& x, const Ints& size, const Ints& stride,
                       const Padding& padding, std::string_view rule, const Array& out) {
  pool_backward(values, x, {}, pool_windows(x.shape(), size, stride, padding, rule),
                common_compute(values, x), out);
}

void average_pool(const Array& x, const Ints& size, const Ints& stride, const Padding& padding,
                  std::string_view rule, bool exclusive, double divisor, const Array& out) {
  const Windows windows = pool_windows(x.shape(), size, stride, padding, rule);
  const math::Averaging averaging{exclusive, divisor};
  if (pool_in_vectors(x, {}, averaging, windows, compute_dtype(x.dtype()), out)) return;
  const Array input = dense(x, compute_dtype(x.dtype()));
  pool(windows, input.dtype(), out, [&]<class T>(T) {
    return math::WindowMean<T>{input.data<T>(), averaging};
  });
}

void average_pool_backward(const Array& values, const Ints& shape, const Ints& size,
                           const Ints& stride, const Padding& padding, std::string_view rule,
                           bool exclusive, double divisor, const Array& out) {
  pool_backward(values, {}, {exclusive, divisor}, pool_windows(shape, size, stride, padding, rule),
                compute_dtype(out.dtype()), out);
}

}  // namespace gs::portable::kernels
