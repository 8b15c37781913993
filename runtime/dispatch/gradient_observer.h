// How an interceptor watches a backward pass.
#pragma once

#include "runtime/tensor/tensor.h"

namespace gs {

// An active interceptor that also derives from this class is told of each node that a backward pass
// runs.
class GradientObserver {
 public:
  // Called before the first node. `fills_grads` is true for `backward`, and false for `grad`.
  virtual void begin_pass(bool /*fills_grads*/) {}
  // Called before a node runs, with the complete gradients of its op's results.
  virtual void before_gradient(const CallSite& /*site*/, const TensorList& /*received*/) {}
  // Called after a node has run, with the gradients that its op's inputs have accumulated so far.
  virtual void after_gradient(const CallSite& /*site*/, const TensorList& /*sums*/) {}

 protected:
  ~GradientObserver() = default;
};

}  // namespace gs
