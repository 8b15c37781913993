// The geometry of the sliding windows of a convolution or a pool, for every device.
//
// A plane is one channel of one sample. Each window gives one element of the output plane, and a
// tap is one position within a window, such as one of the nine of a 3x3 filter.
#pragma once

#include <cmath>
#include <cstdint>

#include "runtime/tensor/element.h"

namespace gs::math {

// The half-open range [begin, end).
struct Span {
  GS_HOST_DEVICE int64_t size() const { return end - begin; }

  int64_t begin;
  int64_t end;
};

// The windows along one spatial axis. The defaults describe an axis that the input does not have.
struct WindowAxis {
  // Returns ceil(dividend / divisor), for a dividend of any sign and a positive divisor.
  GS_HOST_DEVICE static int64_t ceil_div(int64_t dividend, int64_t divisor) {
    return dividend > 0 ? (dividend + divisor - 1) / divisor : dividend / divisor;
  }
  // Returns the part of `span` that lies within [0, length).
  GS_HOST_DEVICE static Span clipped(Span span, int64_t length) {
    const int64_t begin = span.begin < 0 ? 0 : span.begin > length ? length : span.begin;
    return {begin, span.end < begin ? begin : span.end > length ? length : span.end};
  }

  // Returns the input position that a tap of a window reads. In the padding it is outside [0,
  // input).
  GS_HOST_DEVICE int64_t position(int64_t window, int64_t tap) const {
    return window * stride + tap * dilation - before;
  }
  // Returns the windows in which a tap reads the input and not the padding.
  GS_HOST_DEVICE Span windows_reading(int64_t tap) const {
    const int64_t first = position(0, tap);
    return clipped({ceil_div(-first, stride), ceil_div(input - first, stride)}, count);
  }

  // Returns the input positions that a window covers. This function and the next two are for pools,
  // and ignore the dilation.
  GS_HOST_DEVICE Span covered(int64_t window) const {
    if (adaptive) return {window * input / count, ceil_div((window + 1) * input, count)};
    return clipped({position(window, 0), position(window, size)}, input);
  }
  // Returns how many positions a window covers, if those in the padding count too.
  GS_HOST_DEVICE int64_t padded_size(int64_t window) const {
    if (adaptive) return covered(window).size();
    const int64_t left = input + after - position(window, 0);
    return left < size ? left : size;
  }
  // Returns the windows that cover an input position.
  GS_HOST_DEVICE Span covering(int64_t at) const {
    if (adaptive) return {at * count / input, ceil_div((at + 1) * count, input)};
    return clipped({ceil_div(at + before - size + 1, stride), (at + before) / stride + 1}, count);
  }

  int64_t input = 1;  // The size of the input.
  int64_t count = 1;  // The number of windows, which is the size of the output.
  int64_t size = 1;   // The number of taps in a window.
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;  // The padding at the start.
  int64_t after = 0;   // The padding at the end.
  // An adaptive pool divides the input among `count` windows of nearly equal size.
  bool adaptive = false;
};

// A rectangular part of a plane, or of the grid of windows.
struct Box {
  GS_HOST_DEVICE int64_t size() const { return depth.size() * height.size() * width.size(); }

  Span depth;
  Span height;
  Span width;
};

// The coordinates of an element, a window or a tap.
struct Point {
  int64_t depth;
  int64_t height;
  int64_t width;
};

// The windows along three spatial axes. For a 1-D or 2-D input, the leading axes have the defaults.
struct Windows {
  // The numbers of elements in an input plane, of windows in a plane, and of taps in a window.
  GS_HOST_DEVICE int64_t plane() const { return depth.input * height.input * width.input; }
  GS_HOST_DEVICE int64_t count() const { return depth.count * height.count * width.count; }
  GS_HOST_DEVICE int64_t taps() const { return depth.size * height.size * width.size; }

  // These turn a row-major flat index into coordinates.
  GS_HOST_DEVICE static Point point(int64_t index, int64_t height, int64_t width) {
    return {index / width / height, index / width % height, index % width};
  }
  GS_HOST_DEVICE Point element(int64_t i) const { return point(i, height.input, width.input); }
  GS_HOST_DEVICE Point window(int64_t i) const { return point(i, height.count, width.count); }
  GS_HOST_DEVICE Point tap(int64_t i) const { return point(i, height.size, width.size); }

  GS_HOST_DEVICE Box covered(Point at) const {
    return {depth.covered(at.depth), height.covered(at.height), width.covered(at.width)};
  }
  GS_HOST_DEVICE Box covering(Point at) const {
    return {depth.covering(at.depth), height.covering(at.height), width.covering(at.width)};
  }

  // Calls `visit` with each flat index of a box, in a plane of this height and width.
  template <class Visit>
  GS_HOST_DEVICE static void over(const Box& box, int64_t height, int64_t width,
                                  const Visit& visit) {
    for (int64_t z = box.depth.begin; z < box.depth.end; ++z) {
      for (int64_t y = box.height.begin; y < box.height.end; ++y) {
        const int64_t row = (z * height + y) * width;
        for (int64_t x = box.width.begin; x < box.width.end; ++x) visit(row + x);
      }
    }
  }
  template <class Visit>
  GS_HOST_DEVICE void over_elements(const Box& box, const Visit& visit) const {
    over(box, height.input, width.input, visit);
  }
  template <class Visit>
  GS_HOST_DEVICE void over_windows(const Box& box, const Visit& visit) const {
    over(box, height.count, width.count, visit);
  }

  WindowAxis depth;
  WindowAxis height;
  WindowAxis width;
};

}  // namespace gs::math
