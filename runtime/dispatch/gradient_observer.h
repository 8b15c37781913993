// How an interceptor watches a backward pass.
#pragma once

#include "runtime/tensor/tensor.h"

namespace gs {

// An active interceptor that is also one of these is told of each node that a pass runs.
class GradientObserver {
 public:
  // True for `backward`, and false for `grad`.
  virtual void begin_pass(bool /*fills_grads*/) {}
  // The complete gradients of the op's results.
  virtual void before_gradient(const CallSite& /*site*/, const TensorList& /*received*/) {}
  // The sums so far for the op's inputs.
  virtual void after_gradient(const CallSite& /*site*/, const TensorList& /*sums*/) {}

 protected:
  ~GradientObserver() = default;
};

}  // namespace gs
