// The entry points of the backward pass: `backward` and `grad`.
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

// Adds to the gradient of every leaf that the outputs depend on. `seeds` are the gradients of the
// outputs, and a missing or undefined one stands for ones. All saved tensors are checked before any
// node runs, so a pass that fails that check changes nothing.
void backward(const TensorList& outputs, const TensorList& seeds = {},
              const BackwardOptions& options = {});
inline void backward(const Tensor& output) { backward(TensorList{output}); }

// Returns the gradients with respect to `inputs`, each in its own memory. No leaf's `grad` changes.
TensorList grad(const TensorList& outputs, const TensorList& inputs, const TensorList& seeds = {},
                const BackwardOptions& options = {});

}  // namespace gs
