// The evenly spaced sequences of `arange` and `linspace`, as functions of the position.
//
// creation.cpp has the ops' kernels, which choose a sequence. creation_cpu.cpp and creation.cu fill
// an array with it. The entries are under "Creation" in ops.yaml.
#pragma once

#include <variant>

#include "runtime/tensor/array.h"
#include "runtime/tensor/element.h"

namespace gs {

namespace math {

// Element i is start + i * step.
template <class T>
struct Arange {
  GS_HOST_DEVICE T operator()(int64_t i) const { return start + static_cast<T>(i) * step; }

  T start;
  T step;
};

// The same sequence, except that element `last` is exactly `stop`.
struct Linspace {
  GS_HOST_DEVICE double operator()(int64_t i) const {
    return i > 0 && i == last ? stop : sequence(i);
  }

  Arange<double> sequence;
  int64_t last;
  double stop;
};

}  // namespace math

using Range = std::variant<math::Arange<int64_t>, math::Arange<double>, math::Linspace>;

// Each device's kernel. It sets element i of `out` to `range(i)`, converted to its dtype. `out` is
// contiguous and not empty.
using RangeKernel = void(const Range& range, const Array& out);
inline constexpr const char* kRangeKey = "range";

}  // namespace gs
