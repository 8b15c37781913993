// Copies the windows of a convolution out as columns, and adds such columns up again. One thread
// makes each sum, so there are no atomics, and its order is the CPU's.
#include "kernels/cuda/launch.cuh"
#include "kernels/portable/convolution.h"

namespace gs::cuda {
namespace {

using math::Point;
using math::WindowAxis;
using math::Windows;

struct Batch {
  int64_t samples;
  int64_t channels;
};

__device__ bool is_inside(const WindowAxis& axis, int64_t position) {
  return position >= 0 && position < axis.input;
}

// A thread has one window of one plane, and goes through its taps.
template <class T>
__global__ void to_columns_kernel(const T* __restrict__ planes, Batch batch, Windows windows,
                                  T* __restrict__ columns) {
  const int64_t i = thread_position();
  const int64_t row_length = batch.samples * windows.count();
  if (i >= batch.channels * row_length) return;
  const int64_t channel = i / row_length;
  const int64_t column = i % row_length;
  const T* const plane =
      planes + (column / windows.count() * batch.channels + channel) * windows.plane();
  const Point at = windows.window(column % windows.count());
  T* to = columns + channel * windows.taps() * row_length + column;
  for (int64_t a = 0; a < windows.deep.size; ++a) {
    const int64_t z = windows.deep.position(at.deep, a);
    for (int64_t b = 0; b < windows.down.size; ++b) {
      const int64_t y = windows.down.position(at.down, b);
      for (int64_t c = 0; c < windows.across.size; ++c, to += row_length) {
        const int64_t x = windows.across.position(at.across, c);
        const bool reads = is_inside(windows.deep, z) && is_inside(windows.down, y) &&
                           is_inside(windows.across, x);
        *to = reads ? plane[(z * windows.down.input + y) * windows.across.input + x] : T(0);
      }
    }
  }
}

// The window in which the tap reads this position, or -1.
__device__ int64_t reader(const WindowAxis& axis, int64_t position, int64_t tap) {
  const int64_t distance = position - axis.position(0, tap);
  const int64_t window = axis.stride == 1 ? distance : distance / axis.stride;
  return distance >= 0 && window * axis.stride == distance && window < axis.count ? window : -1;
}

template <class T>
__global__ void from_columns_kernel(const T* __restrict__ columns, Batch batch, Windows windows,
                                    T* __restrict__ planes) {
  const int64_t i = thread_position();
  if (i >= batch.samples * batch.channels * windows.plane()) return;
  const int64_t plane = i / windows.plane();
  const int64_t row_length = batch.samples * windows.count();
  const Point at = windows.element(i % windows.plane());
  const T* from = columns + plane % batch.channels * windows.taps() * row_length +
                  plane / batch.channels * windows.count();
  T sum = 0;
  for (int64_t a = 0; a < windows.deep.size; ++a) {
    const int64_t z = reader(windows.deep, at.deep, a);
    for (int64_t b = 0; b < windows.down.size; ++b) {
      const int64_t y = reader(windows.down, at.down, b);
      for (int64_t c = 0; c < windows.across.size; ++c, from += row_length) {
        const int64_t x = reader(windows.across, at.across, c);
        if (z >= 0 && y >= 0 && x >= 0)
          sum += from[(z * windows.down.count + y) * windows.across.count + x];
      }
    }
  }
  planes[i] = sum;
}

void to_columns(const Array& planes, const Windows& windows, const Array& columns) {
  visit_float_compute(planes.dtype(), [&]<class T>(T) {
    launch(Device::use(columns.place()), columns.numel() / windows.taps(), to_columns_kernel<T>,
           pointer<const T>(planes), Batch{planes.shape()[0], planes.shape()[1]}, windows,
           pointer<T>(columns));
  });
}

void from_columns(const Array& planes, const Windows& windows, const Array& columns) {
  visit_float_compute(planes.dtype(), [&]<class T>(T) {
    launch(Device::use(planes.place()), planes.numel(), from_columns_kernel<T>,
           pointer<const T>(columns), Batch{planes.shape()[0], planes.shape()[1]}, windows,
           pointer<T>(planes));
  });
}

const KernelRegistration registration(DeviceKind::Cuda, {{kToColumnsKey, to_columns},
                                                         {kFromColumnsKey, from_columns}});

}  // namespace
}  // namespace gs::cuda
