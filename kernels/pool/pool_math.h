// What a pool computes from one window, for every device.
#pragma once

#include <cmath>

#include "kernels/math/windows.h"

namespace gs::math {

// The divisor of an average pool. It is `fixed`, or the size of the window if `fixed` is 0.
struct Averaging {
  GS_HOST_DEVICE double divisor(const Windows& windows, Point at, const Box& box) const {
    if (fixed != 0) return fixed;
    if (exclusive) return static_cast<double>(box.size());
    return static_cast<double>(windows.depth.padded_size(at.depth)) *
           static_cast<double>(windows.height.padded_size(at.height)) *
           static_cast<double>(windows.width.padded_size(at.width));
  }

  bool exclusive;  // Whether the size of a window leaves out the padding.
  double fixed;
};

// Returns the maximum of a window, which is never empty. NaN counts as larger than any number.
template <class T>
GS_HOST_DEVICE T window_max(const Windows& windows, const Box& box, const T* plane) {
  T max_value = -T(INFINITY);
  bool has_nan = false;
  windows.over_elements(box, [&](int64_t i) {
    max_value = plane[i] > max_value ? plane[i] : max_value;
    has_nan |= plane[i] != plane[i];
  });
  return has_nan ? T(NAN) : max_value;
}

// Whether an element of a window is one of its maxima. If the window has a NaN, only NaNs are.
template <class T>
GS_HOST_DEVICE bool is_max(T value, T max_value) {
  return (value == max_value) | (value != value);
}

template <class T>
GS_HOST_DEVICE T count_maxima(const Windows& windows, const Box& box, const T* plane, T max_value) {
  int64_t count = 0;
  windows.over_elements(box, [&](int64_t i) { count += is_max(plane[i], max_value); });
  return static_cast<T>(count);
}

// The functors from here on compute one value for a window. `start` is the offset of its plane.
template <class T>
struct WindowMax {
  GS_HOST_DEVICE T operator()(const Windows& windows, int64_t start, Point, const Box& box) const {
    return window_max(windows, box, x + start);
  }

  const T* x;
};

// Returns the flat index, within the plane, of the window's first maximum.
template <class T>
struct WindowArgmax {
  GS_HOST_DEVICE int64_t operator()(const Windows& windows, int64_t start, Point,
                                    const Box& box) const {
    const T max_value = window_max(windows, box, x + start);
    int64_t first = -1;
    windows.over_elements(box, [&](int64_t i) {
      if (first < 0 && is_max(x[start + i], max_value)) first = i;
    });
    return first;
  }

  const T* x;
};

// Returns the mean of `values` at the window's maxima in `x`. It is the transpose of a max pool's
// gradient.
template <class T>
struct MeanAtMaxima {
  GS_HOST_DEVICE T operator()(const Windows& windows, int64_t start, Point, const Box& box) const {
    const T max_value = window_max(windows, box, x + start);
    T sum = 0;
    windows.over_elements(box, [&](int64_t i) {
      if (is_max(x[start + i], max_value)) sum += values[start + i];
    });
    return sum / count_maxima(windows, box, x + start, max_value);
  }

  const T* x;
  const T* values;
};

template <class T>
struct WindowMean {
  GS_HOST_DEVICE T operator()(const Windows& windows, int64_t start, Point at,
                              const Box& box) const {
    double sum = 0;
    windows.over_elements(box, [&](int64_t i) { sum += x[start + i]; });
    return static_cast<T>(sum / averaging.divisor(windows, at, box));
  }

  const T* x;
  Averaging averaging;
};

}  // namespace gs::math
