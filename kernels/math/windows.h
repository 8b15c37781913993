// Where the windows of a convolution or a pool lie.
#pragma once

#include <cmath>
#include <cstdint>

#include "runtime/tensor/element.h"

namespace gs::math {

struct Span {
  GS_HOST_DEVICE int64_t size() const { return end - begin; }

  int64_t begin;
  int64_t end;
};

// The windows along one axis. The defaults stand for an axis that the input does not have.
struct WindowAxis {
  // For a dividend of any sign.
  GS_HOST_DEVICE static int64_t rounded_up(int64_t dividend, int64_t divisor) {
    return dividend > 0 ? (dividend + divisor - 1) / divisor : dividend / divisor;
  }
  GS_HOST_DEVICE static Span clipped(Span span, int64_t length) {
    const int64_t begin = span.begin < 0 ? 0 : span.begin > length ? length : span.begin;
    return {begin, span.end < begin ? begin : span.end > length ? length : span.end};
  }

  // The position that one tap of a window reads, which may lie in the padding.
  GS_HOST_DEVICE int64_t position(int64_t window, int64_t tap) const {
    return window * stride + tap * dilation - before;
  }
  // The windows in which that tap reads the input.
  GS_HOST_DEVICE Span reading(int64_t tap) const {
    const int64_t first = position(0, tap);
    return clipped({rounded_up(-first, stride), rounded_up(input - first, stride)}, count);
  }

  // The rest is for pools, which have no dilation. The positions that a window covers:
  GS_HOST_DEVICE Span covered(int64_t window) const {
    if (adaptive) return {window * input / count, rounded_up((window + 1) * input, count)};
    return clipped({position(window, 0), position(window, size)}, input);
  }
  // How many those are with the padding.
  GS_HOST_DEVICE int64_t padded_size(int64_t window) const {
    if (adaptive) return covered(window).size();
    const int64_t left = input + after - position(window, 0);
    return left < size ? left : size;
  }
  // The windows that cover a position.
  GS_HOST_DEVICE Span covering(int64_t at) const {
    if (adaptive) return {at * count / input, rounded_up((at + 1) * count, input)};
    return clipped({rounded_up(at + before - size + 1, stride), (at + before) / stride + 1}, count);
  }

  int64_t input = 1;
  int64_t count = 1;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;
  bool adaptive = false;  // The windows share out the input, and only their count matters.
};

// A part of a plane, which is one channel of one sample.
struct Box {
  GS_HOST_DEVICE int64_t size() const { return deep.size() * down.size() * across.size(); }

  Span deep;
  Span down;
  Span across;
};

struct Point {
  int64_t deep;
  int64_t down;
  int64_t across;
};

// Always three axes: an input with fewer has the defaults in front.
struct Windows {
  GS_HOST_DEVICE int64_t plane() const { return deep.input * down.input * across.input; }
  GS_HOST_DEVICE int64_t count() const { return deep.count * down.count * across.count; }
  GS_HOST_DEVICE int64_t taps() const { return deep.size * down.size * across.size; }

  // From a flat index.
  GS_HOST_DEVICE static Point point(int64_t index, int64_t height, int64_t width) {
    return {index / width / height, index / width % height, index % width};
  }
  GS_HOST_DEVICE Point element(int64_t i) const { return point(i, down.input, across.input); }
  GS_HOST_DEVICE Point window(int64_t i) const { return point(i, down.count, across.count); }
  GS_HOST_DEVICE Point tap(int64_t i) const { return point(i, down.size, across.size); }

  GS_HOST_DEVICE Box covered(Point at) const {
    return {deep.covered(at.deep), down.covered(at.down), across.covered(at.across)};
  }
  GS_HOST_DEVICE Box covering(Point at) const {
    return {deep.covering(at.deep), down.covering(at.down), across.covering(at.across)};
  }

  // Calls `visit` with each flat index of a box, in a plane of this height and width.
  template <class Visit>
  GS_HOST_DEVICE static void over(const Box& box, int64_t height, int64_t width,
                                  const Visit& visit) {
    for (int64_t z = box.deep.begin; z < box.deep.end; ++z) {
      for (int64_t y = box.down.begin; y < box.down.end; ++y) {
        const int64_t row = (z * height + y) * width;
        for (int64_t x = box.across.begin; x < box.across.end; ++x) visit(row + x);
      }
    }
  }
  template <class Visit>
  GS_HOST_DEVICE void over_elements(const Box& box, const Visit& visit) const {
    over(box, down.input, across.input, visit);
  }
  template <class Visit>
  GS_HOST_DEVICE void over_windows(const Box& box, const Visit& visit) const {
    over(box, down.count, across.count, visit);
  }

  WindowAxis deep;
  WindowAxis down;
  WindowAxis across;
};

}  // namespace gs::math
