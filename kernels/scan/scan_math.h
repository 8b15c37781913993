// Jobs on the lines of dense [outer, length, inner] data. Each call does one line, or one search.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>

#include "runtime/tensor/element.h"

namespace gs::math {

// Unsigned numbers in the order of the values. NaN comes last, and the two zeros are equal.
GS_HOST_DEVICE inline uint64_t sort_key(int64_t value) {
  return static_cast<uint64_t>(value) ^ uint64_t { 1 } << 63;
}
GS_HOST_DEVICE inline uint64_t sort_key(double value) {
  if (value != value) return UINT64_MAX;
  const auto bits = std::bit_cast<uint64_t>(value == 0 ? 0.0 : value);
  return bits >> 63 != 0 ? ~bits : bits | uint64_t{1} << 63;
}

struct Lines {
  GS_HOST_DEVICE int64_t start(int64_t line) const {
    return line / inner * length * inner + line % inner;
  }

  int64_t length;
  int64_t inner;
};

template <class T>
struct Running {
  GS_HOST_DEVICE void operator()(int64_t line) const {
    // Unsigned arithmetic wraps on every device.
    using State = std::conditional_t<std::floating_point<T>, double, uint64_t>;
    State state = multiplies ? 1 : 0;
    const int64_t step = reverse ? -lines.inner : lines.inner;
    int64_t at = lines.start(line) + (reverse ? (lines.length - 1) * lines.inner : 0);
    for (int64_t i = 0; i < lines.length; ++i, at += step) {
      state = multiplies ? state * static_cast<State>(x[at]) : state + static_cast<State>(x[at]);
      out[at] = static_cast<T>(state);
    }
  }

  Lines lines;
  bool multiplies;
  bool reverse;
  const T* x;
  T* out;
};

// Where the extreme so far is. The last of equals wins, and NaN is the most extreme.
template <class T>
struct RunningExtreme {
  GS_HOST_DEVICE void operator()(int64_t line) const {
    const int64_t start = lines.start(line);
    T best = x[start];
    int64_t where = 0;
    for (int64_t i = 0; i < lines.length; ++i) {
      const T value = x[start + i * lines.inner];
      if (value != value || (largest ? value >= best : value <= best)) best = value, where = i;
      out[start + i * lines.inner] = where;
    }
  }

  Lines lines;
  bool largest;
  const T* x;
  int64_t* out;
};

// Where value i would go in its sorted row: before its equals, or to their `right`.
template <class T>
struct Search {
  GS_HOST_DEVICE void operator()(int64_t i) const {
    const T* const row = sorted + i / per_row * length;
    const uint64_t key = sort_key(values[i]);
    int64_t low = 0;
    for (int64_t high = length; low < high;) {
      const int64_t middle = low + (high - low) / 2;
      const uint64_t there = sort_key(row[middle]);
      if (there < key || (right && there == key)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    out[i] = low;
  }

  int64_t length;
  int64_t per_row;
  bool right;
  const T* sorted;
  const T* values;
  int64_t* out;
};

}  // namespace gs::math
