// What a pool computes from one window, on any device.
#pragma once

#include <cmath>

#include "kernels/math/windows.h"

namespace gs::math {

// What an average divides by: `fixed` unless that is 0, or the window's size.
struct Averaging {
  GS_HOST_DEVICE double divisor(const Windows& windows, Point at, const Box& box) const {
    if (fixed != 0) return fixed;
    if (exclusive) return static_cast<double>(box.size());
    return static_cast<double>(windows.deep.padded_size(at.deep)) *
           static_cast<double>(windows.down.padded_size(at.down)) *
           static_cast<double>(windows.across.padded_size(at.across));
  }

  bool exclusive;  // Of the padding.
  double fixed;
};

// NaN counts as the largest value. A window is never empty.
template <class T>
GS_HOST_DEVICE T peak_of(const Windows& windows, const Box& box, const T* plane) {
  T peak = -T(INFINITY);
  bool has_nan = false;
  windows.over_elements(box, [&](int64_t i) {
    peak = plane[i] > peak ? plane[i] : peak;
    has_nan |= plane[i] != plane[i];
  });
  return has_nan ? T(NAN) : peak;
}

template <class T>
GS_HOST_DEVICE bool is_peak(T value, T peak) {
  return (value == peak) | (value != value);
}

template <class T>
GS_HOST_DEVICE T count_peaks(const Windows& windows, const Box& box, const T* plane, T peak) {
  int64_t count = 0;
  windows.over_elements(box, [&](int64_t i) { count += is_peak(plane[i], peak); });
  return static_cast<T>(count);
}

// The kernels that give one value for each window. `start` is where its plane starts.
template <class T>
struct Largest {
  GS_HOST_DEVICE T operator()(const Windows& windows, int64_t start, Point, const Box& box) const {
    return peak_of(windows, box, x + start);
  }

  const T* x;
};

template <class T>
struct FirstPeak {
  GS_HOST_DEVICE int64_t operator()(const Windows& windows, int64_t start, Point,
                                    const Box& box) const {
    const T peak = peak_of(windows, box, x + start);
    int64_t first = -1;
    windows.over_elements(box, [&](int64_t i) {
      if (first < 0 && is_peak(x[start + i], peak)) first = i;
    });
    return first;
  }

  const T* x;
};

template <class T>
struct MeanAtPeaks {
  GS_HOST_DEVICE T operator()(const Windows& windows, int64_t start, Point, const Box& box) const {
    const T peak = peak_of(windows, box, x + start);
    T sum = 0;
    windows.over_elements(box, [&](int64_t i) {
      if (is_peak(x[start + i], peak)) sum += values[start + i];
    });
    return sum / count_peaks(windows, box, x + start, peak);
  }

  const T* x;
  const T* values;
};

template <class T>
struct Average {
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
