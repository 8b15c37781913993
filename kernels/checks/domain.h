// The values that an argument may have, such as those of a probability.
#pragma once

#include "runtime/tensor/element.h"

namespace gs::math {

template <class T>
struct Domain {
  // NaN is never refused. It flows on to the result, so that a GradScaler can skip that step.
  GS_HOST_DEVICE bool refuses(T value) const { return (value < low) | (value > high); }

  T low;
  T high;
};

}  // namespace gs::math
