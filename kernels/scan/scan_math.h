// Scans of contiguous [outer, length, inner] data. One call of a functor scans one line in order,
// which is the `length` elements at one position of `outer` and `inner`. A GPU takes the same
// description, and scans the parts of a line side by side.
#pragma once

#include <concepts>
#include <cstdint>

#include "runtime/tensor/element.h"

namespace gs::math {

// Locates the lines. The elements of a line lie `inner` apart.
struct Lines {
  GS_HOST_DEVICE int64_t start(int64_t line) const {
    return line / inner * length * inner + line % inner;
  }

  int64_t length;
  int64_t inner;
};

// A cumulative sum or product. Floats are accumulated in float64.
template <class T>
struct Cumulative {
  // Unsigned arithmetic wraps on every device.
  using State = std::conditional_t<std::floating_point<T>, double, uint64_t>;

  // The identity of float addition is -0, since 0 + -0 would lose the sign.
  GS_HOST_DEVICE State initial() const { return multiplies ? State{1} : -State{0}; }
  GS_HOST_DEVICE void operator()(int64_t line) const {
    State state = initial();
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

// A cumulative maximum or minimum, with its index. Among equal extremes the last wins, and NaN
// counts as more extreme than any number.
template <class T>
struct CumulativeArgExtreme {
  struct State {
    T best{};
    int64_t where = 0;
    int64_t next = 0;
  };

  GS_HOST_DEVICE bool replaces(T best, T later) const {
    return (largest ? later >= best : later <= best) || later != later;
  }
  // Takes the next element of a line, which lies at `at`.
  GS_HOST_DEVICE void step(State& state, int64_t at) const {
    const T value = x[at];
    if (replaces(state.best, value) || state.next == 0) {
      state.best = value;
      state.where = state.next;
    }
    ++state.next;
    values[at] = state.best;
    out[at] = state.where;
  }
  GS_HOST_DEVICE void operator()(int64_t line) const {
    State state;
    for (int64_t at = lines.start(line); state.next < lines.length; at += lines.inner)
      step(state, at);
  }

  Lines lines;
  bool largest;
  const T* x;
  T* values;
  int64_t* out;
};

}  // namespace gs::math
