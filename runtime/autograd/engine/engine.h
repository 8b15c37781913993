// The backward pass.
#pragma once

#include <optional>

#include "runtime/dispatch/gradient_observer.h"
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

// Adds to the gradient of every leaf that the outputs depend on. A missing or undefined seed
// stands for ones. All saved tensors are checked first, so a refused pass changes nothing.
void backward(const TensorList& outputs, const TensorList& seeds = {},
              const BackwardOptions& options = {});
inline void backward(const Tensor& output) { backward(TensorList{output}); }

// The gradients with respect to `inputs`, each in memory of its own. Leaves are left alone.
TensorList grad(const TensorList& outputs, const TensorList& inputs, const TensorList& seeds = {},
                const BackwardOptions& options = {});

}  // namespace gs
