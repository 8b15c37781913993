// The range of values that an argument may have, such as [0, 1] for a probability.
//
// domain_cpu.cpp and domain.cu have the kernels of the entry `_check_domain` in ops.yaml.
#pragma once

#include "runtime/tensor/element.h"

namespace gs::math {

// The closed interval [low, high].
template <class T>
struct Domain {
  // NaN is never excluded. It flows on to the result, so that a GradScaler can skip that step.
  GS_HOST_DEVICE bool excludes(T value) const { return (value < low) | (value > high); }

  T low;
  T high;
};

}  // namespace gs::math
