// The evenly spaced sequences of `arange` and `linspace`, and the kernel that each device has for
// them.
#pragma once

#include <variant>

#include "runtime/tensor/array.h"
#include "runtime/tensor/element.h"

namespace gs {

namespace math {

template <class T>
struct Steps {
  GS_HOST_DEVICE T operator()(int64_t i) const { return start + static_cast<T>(i) * step; }

  T start;
  T step;
};

// The last one is exact.
struct StepsUpTo {
  GS_HOST_DEVICE double operator()(int64_t i) const { return i > 0 && i == last ? stop : steps(i); }

  Steps<double> steps;
  int64_t last;
  double stop;
};

}  // namespace math

using Range = std::variant<math::Steps<int64_t>, math::Steps<double>, math::StepsUpTo>;

// Sets element i of a contiguous array that is not empty to `range(i)`, converted.
using RangeKernel = void(const Range& range, const Array& out);
inline constexpr const char* kRangeKey = "range";

}  // namespace gs
