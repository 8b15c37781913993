// The gradient under `create_graph` of a kernel whose backward kernel has no gradient of its own.
#pragma once

#include "generated/ops_for_composites.h"
#include "runtime/autograd/engine/engine.h"
#include "runtime/autograd/nodes/gradients.h"

namespace gs::composites {

// Computes the node's first result again with differentiable ops, as `forward(inputs)`, and gives
// the gradients of that. The inputs are copied, so that each has a gradient of its own even if two
// are one tensor.
void give_replayed(Gradients& grads, TensorList inputs, const auto& forward) {
  TensorList wanted;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (grads.wants(i)) wanted.push_back(inputs[i] = ops::assign(inputs[i]));
  }
  if (wanted.empty()) return;
  const TensorList found =
      grad({forward(inputs)}, wanted, {grads.output(0)}, {.create_graph = true});
  for (size_t i = 0, next = 0; i < inputs.size(); ++i) {
    if (grads.wants(i)) grads.give(i, found[next++]);
  }
}

}  // namespace gs::composites
