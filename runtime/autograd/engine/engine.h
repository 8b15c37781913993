// The backward pass.
#pragma once

#include <optional>

#include "runtime/tensor/tensor.h"

namespace gs {

struct BackwardOptions {
  // Keeps the saved tensors for another pass. Defaults to `create_graph`.
  std::optional<bool> retain_graph = std::nullopt;
  // Records the pass itself, so that its results can be differentiated.
  bool create_graph = false;
  // For `grad`: an input that the outputs do not depend on gives an undefined tensor, not an error.
  bool allow_unused = false;
  // Tensors that count as constants: no gradient goes to them, or through them.
  TensorList no_grad_vars = {};
};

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

// Adds to the gradient of every leaf that the outputs depend on. A missing or undefined seed
// stands for ones. All saved tensors are checked first, so a refused pass changes nothing.
void backward(const TensorList& outputs, const TensorList& seeds = {},
              const BackwardOptions& options = {});
inline void backward(const Tensor& output) { backward(TensorList{output}); }

// The gradients with respect to `inputs`, each in memory of its own. Leaves are left alone.
TensorList grad(const TensorList& outputs, const TensorList& inputs, const TensorList& seeds = {},
                const BackwardOptions& options = {});

}  // namespace gs
