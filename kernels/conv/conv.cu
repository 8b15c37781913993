// im2col and col2im on CUDA. col2im gathers: one thread computes each sum, so it needs no atomics
// and adds in the same order as the CPU.
#include <numeric>

#include "kernels/conv/conv.h"
#include "kernels/devices/cuda/launch.cuh"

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

// Each thread copies all the taps of one window of one plane.
template <class T>
__global__ void im2col_kernel(const T* __restrict__ planes, Batch batch, Windows windows,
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
  for (int64_t a = 0; a < windows.depth.size; ++a) {
    const int64_t z = windows.depth.position(at.depth, a);
    for (int64_t b = 0; b < windows.height.size; ++b) {
      const int64_t y = windows.height.position(at.height, b);
      for (int64_t c = 0; c < windows.width.size; ++c, to += row_length) {
        const int64_t x = windows.width.position(at.width, c);
        const bool reads = is_inside(windows.depth, z) && is_inside(windows.height, y) &&
                           is_inside(windows.width, x);
        *to = reads ? plane[(z * windows.height.input + y) * windows.width.input + x] : T(0);
      }
    }
  }
}

// The taps along one axis that read a given input position, each in a different window.
struct ReadingTaps {
  __device__ ReadingTaps(const WindowAxis& axis, int64_t position, int64_t period)
      : axis(axis), position(position), period(period) {
    const int64_t reach = position + axis.before;
    const int64_t last_start = (axis.count - 1) * axis.stride;
    taps = WindowAxis::clipped({WindowAxis::ceil_div(reach - last_start, axis.dilation),
                                WindowAxis::ceil_div(reach + 1, axis.dilation)},
                               axis.size);
    while (taps.begin < taps.end && distance(taps.begin) % axis.stride != 0) ++taps.begin;
  }

  __device__ int64_t distance(int64_t tap) const { return position - axis.position(0, tap); }
  // Calls `visit(tap, window)` for each of them.
  template <class Visit>
  __device__ void each(const Visit& visit) const {
    for (int64_t tap = taps.begin; tap < taps.end; tap += period) {
      visit(tap, axis.stride == 1 ? distance(tap) : distance(tap) / axis.stride);
    }
  }

  const WindowAxis& axis;
  int64_t position;
  int64_t period;  // The distance from one such tap to the next.
  math::Span taps{};
};

int64_t period_of(const WindowAxis& axis) {
  return axis.stride / std::gcd(axis.stride, axis.dilation);
}

// Returns the input positions from the first that any window reads to the last.
math::Span reach_of(const WindowAxis& axis) {
  return WindowAxis::clipped(
      {axis.position(0, 0), axis.position(axis.count - 1, axis.size - 1) + 1}, axis.input);
}

// Each thread sums into one element of one plane, within the box `reach` that the windows cover.
template <class T>
__global__ void col2im_kernel(const T* __restrict__ columns, Batch batch, Windows windows,
                              math::Box reach, Point periods, T* __restrict__ planes) {
  const int64_t i = thread_position();
  if (i >= batch.samples * batch.channels * reach.size()) return;
  const int64_t plane = i / reach.size();
  const int64_t row_length = batch.samples * windows.count();
  const Point at = Windows::point(i % reach.size(), reach.height.size(), reach.width.size());
  const ReadingTaps depth(windows.depth, reach.depth.begin + at.depth, periods.depth);
  const ReadingTaps height(windows.height, reach.height.begin + at.height, periods.height);
  const ReadingTaps width(windows.width, reach.width.begin + at.width, periods.width);
  const T* const from = columns + plane % batch.channels * windows.taps() * row_length +
                        plane / batch.channels * windows.count();
  const int64_t row = depth.position * windows.height.input + height.position;
  T& element = planes[plane * windows.plane() + row * windows.width.input + width.position];
  T sum = element;
  depth.each([&](int64_t a, int64_t z) {
    height.each([&](int64_t b, int64_t y) {
      width.each([&](int64_t c, int64_t x) {
        const int64_t tap = (a * windows.height.size + b) * windows.width.size + c;
        sum += from[tap * row_length + (z * windows.height.count + y) * windows.width.count + x];
      });
    });
  });
  element = sum;
}

void im2col(const Array& planes, const Windows& windows, const Array& columns) {
  const auto run = [&]<class T>(T) {
    launch(Device::use(columns.place()), columns.numel() / windows.taps(), im2col_kernel<T>,
           pointer<const T>(planes), Batch{planes.shape()[0], planes.shape()[1]}, windows,
           pointer<T>(columns));
  };
  // It only moves elements, and in both half precisions zero has no bit set.
  is_half(planes.dtype()) ? run(uint16_t{}) : visit_float_compute(planes.dtype(), run);
}

void col2im(const Array& planes, const Windows& windows, const Array& columns) {
  const Batch batch{planes.shape()[0], planes.shape()[1]};
  const math::Box reach{reach_of(windows.depth), reach_of(windows.height), reach_of(windows.width)};
  if (reach.size() == 0) return;
  const Point periods{period_of(windows.depth), period_of(windows.height),
                      period_of(windows.width)};
  visit_float_compute(planes.dtype(), [&]<class T>(T) {
    launch(Device::use(planes.place()), batch.samples * batch.channels * reach.size(),
           col2im_kernel<T>, pointer<const T>(columns), batch, windows, reach, periods,
           pointer<T>(planes));
  });
}

const KernelRegistration registration(DeviceKind::Cuda,
                                      {{kIm2colKey, im2col}, {kCol2imKey, col2im}});

}  // namespace
}  // namespace gs::cuda
