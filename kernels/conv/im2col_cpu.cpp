// im2col and col2im on the CPU.
#include <algorithm>
#include <cstring>

#include "kernels/conv/conv.h"
#include "runtime/base/thread_pool.h"

namespace gs::cpu {
namespace {

using math::Box;
using math::Windows;

// One tap: the box of windows in which it reads the input and not the padding.
class Tap {
 public:
  Tap(const Windows& windows, int64_t index)
      : windows_(&windows),
        at_(windows.tap(index)),
        box_{windows.depth.windows_reading(at_.depth), windows.height.windows_reading(at_.height),
             windows.width.windows_reading(at_.width)} {}

  bool reads_padding() const { return box_.size() < windows_->count(); }

  // Calls `visit(element, window, length)` for each row of the box. `window` is the flat index of
  // its first window, and `element` is that of the input element which the tap reads there.
  template <class Visit>
  void for_runs(const Visit& visit) const {
    const auto [depth, height, width] = *windows_;
    const int64_t length = box_.width.size();
    if (length == 0) return;
    const int64_t first = width.position(box_.width.begin, at_.width);
    for (int64_t z = box_.depth.begin; z < box_.depth.end; ++z) {
      for (int64_t y = box_.height.begin; y < box_.height.end; ++y) {
        const int64_t row =
            depth.position(z, at_.depth) * height.input + height.position(y, at_.height);
        visit(row * width.input + first, (z * height.count + y) * width.count + box_.width.begin,
              length);
      }
    }
  }

 private:
  const Windows* windows_;
  math::Point at_;
  Box box_;
};

// Runs are too short for a call of memcpy to pay, so these functions move 16 bytes at a time
// inline.
template <class T>
constexpr int64_t kLanes = 16 / sizeof(T);

template <class T>
void copy_run(const T* from, int64_t stride, int64_t length, T* to) {
  if (stride != 1 || length < kLanes<T>) {
    for (int64_t i = 0; i < length; ++i) to[i] = from[i * stride];
    return;
  }
  const int64_t last = length - kLanes<T>;
  for (int64_t i = 0; i < last; i += kLanes<T>) std::memcpy(to + i, from + i, 16);
  std::memcpy(to + last, from + last, 16);
}

template <class T>
void add_run(const T* __restrict__ from, int64_t length, T* __restrict__ to, int64_t stride) {
  int64_t i = 0;
  for (; stride == 1 && i + kLanes<T> <= length; i += kLanes<T>) {
    for (int64_t lane = 0; lane < kLanes<T>; ++lane) to[i + lane] += from[i + lane];
  }
  for (; i < length; ++i) to[i * stride] += from[i];
}

// Calls `visit(tap, plane, column)` for each tap of each plane, where `column` is that tap's part
// of the columns. One thread does all of a channel, so col2im needs no locks.
template <class T, class Visit>
void for_taps(const Array& planes, const Windows& windows, const Array& columns,
              const Visit& visit) {
  const int64_t samples = planes.shape()[0];
  const int64_t channels = planes.shape()[1];
  parallel_for(
      channels, kTaskElements / (columns.numel() / channels), [&](int64_t begin, int64_t end) {
        for (int64_t index = 0; index < windows.taps(); ++index) {
          const Tap tap(windows, index);
          for (int64_t channel = begin; channel < end; ++channel) {
            T* const row =
                columns.data<T>() + (channel * windows.taps() + index) * samples * windows.count();
            for (int64_t sample = 0; sample < samples; ++sample) {
              visit(tap, planes.data<T>() + (sample * channels + channel) * windows.plane(),
                    row + sample * windows.count());
            }
          }
        }
      });
}

void im2col(const Array& planes, const Windows& windows, const Array& columns) {
  const int64_t stride = windows.width.stride;
  visit_float_compute(planes.dtype(), [&]<class T>(T) {
    for_taps<T>(planes, windows, columns, [&](const Tap& tap, const T* plane, T* column) {
      if (tap.reads_padding()) std::memset(column, 0, windows.count() * sizeof(T));
      tap.for_runs([=](int64_t element, int64_t window, int64_t length) {
        copy_run(plane + element, stride, length, column + window);
      });
    });
  });
}

void col2im(const Array& planes, const Windows& windows, const Array& columns) {
  const int64_t stride = windows.width.stride;
  visit_float_compute(planes.dtype(), [&]<class T>(T) {
    for_taps<T>(planes, windows, columns, [&](const Tap& tap, T* plane, const T* column) {
      tap.for_runs([=](int64_t element, int64_t window, int64_t length) {
        add_run(column + window, length, plane + element, stride);
      });
    });
  });
}

const KernelRegistration registration(DeviceKind::Cpu,
                                      {{kIm2colKey, im2col}, {kCol2imKey, col2im}});

}  // namespace
}  // namespace gs::cpu
