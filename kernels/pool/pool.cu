// Pooling and its gradient on CUDA. The gradient gathers: one thread sums the shares that one input
// element gets from the windows that cover it, so there are no atomics.
#include "kernels/devices/cuda/launch.cuh"
#include "kernels/pool/pool.h"

namespace gs::cuda {
namespace {

using math::Box;
using math::Point;
using math::Windows;

template <class Job, class Result>
__global__ void pool_kernel(Job job, Windows windows, int64_t count, Result* out) {
  const int64_t i = thread_position();
  if (i >= count) return;
  const Point at = windows.window(i % windows.count());
  out[i] = job(windows, i / windows.count() * windows.plane(), at, windows.covered(at));
}

void pool(const PoolJob& job, const Windows& windows, const Array& out) {
  std::visit(
      [&]<class Job>(const Job& each) {
        using Result = decltype(each(windows, 0, {}, {}));
        launch(Device::use(out.place()), out.numel(), pool_kernel<Job, Result>, each, windows,
               out.numel(), pointer<Result>(out));
      },
      job);
}

// For each window, the amount that it gives to each element that gets a share. For a max pool, `x`
// is not null and `maxima` has the window's maximum.
template <class T>
struct Shares {
  const T* x;
  T* amounts;
  T* maxima;
};

template <class T>
__global__ void share_kernel(const T* values, math::Averaging averaging, Windows windows,
                             int64_t count, Shares<T> shares) {
  const int64_t i = thread_position();
  if (i >= count) return;
  const Point at = windows.window(i % windows.count());
  const Box box = windows.covered(at);
  if (shares.x == nullptr) {
    shares.amounts[i] = static_cast<T>(values[i] / averaging.divisor(windows, at, box));
    return;
  }
  const T* const plane = shares.x + i / windows.count() * windows.plane();
  const T max_value = shares.maxima[i] = math::window_max(windows, box, plane);
  shares.amounts[i] = values[i] / math::count_maxima(windows, box, plane, max_value);
}

template <class T>
__global__ void collect_kernel(Shares<T> shares, Windows windows, int64_t count, T* out) {
  const int64_t i = thread_position();
  if (i >= count) return;
  const int64_t first = i / windows.plane() * windows.count();
  T sum = 0;
  windows.over_windows(windows.covering(windows.element(i % windows.plane())), [&](int64_t window) {
    if (shares.x == nullptr || math::is_max(shares.x[i], shares.maxima[first + window])) {
      sum += shares.amounts[first + window];
    }
  });
  out[i] = sum;
}

void pool_backward(const Array& values, const Array& x, math::Averaging averaging,
                   const Windows& windows, const Array& out) {
  const Array scratch({x.defined() ? 2 : 1, values.numel()}, out.dtype(), out.place());
  visit_float_compute(out.dtype(), [&]<class T>(T) {
    const Shares<T> shares{x.defined() ? pointer<const T>(x) : nullptr, pointer<T>(scratch),
                           pointer<T>(scratch) + values.numel()};
    Device& device = Device::use(out.place());
    launch(device, values.numel(), share_kernel<T>, pointer<const T>(values), averaging, windows,
           values.numel(), shares);
    launch(device, out.numel(), collect_kernel<T>, shares, windows, out.numel(), pointer<T>(out));
  });
}

const KernelRegistration registration(DeviceKind::Cuda,
                                      {{kPoolKey, pool}, {kPoolBackwardKey, pool_backward}});

}  // namespace
}  // namespace gs::cuda
