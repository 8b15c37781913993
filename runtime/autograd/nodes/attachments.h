// The parts of a node that few nodes have, such as hooks. They are separate to keep nodes small.
#pragma once

#include <vector>

#include "runtime/autograd/hooks/hooks.h"
#include "runtime/autograd/hooks/recompute.h"
#include "runtime/autograd/nodes/leaf.h"

namespace gs {

// The user's code that one node holds, and the state that goes with it.
struct Attachments {
  // An item that belongs to one output of the node.
  template <class T>
  struct OnOutput {
    uint32_t output;
    Ref<T> item;
  };

  // Releases the user's code after a backward pass that does not retain the graph. This breaks any
  // reference cycle through that code.
  void release_callbacks();
  // Throws RuntimeError if a hook has been freed since `release_callbacks`.
  void check_hooks(const CallSite& site) const;

  std::vector<OnOutput<GradientHook>> hooks;
  // These accumulate the `grad` of the outputs on which `retain_grads` was called.
  std::vector<OnOutput<LeafNode>> retained_grads;
  Ref<Callback> function;  // The `CustomFunction` of a custom node.
  // The history of each tensor that a custom node saved. It is empty for an input or an output.
  std::vector<Edge> saved_histories;
  // The recomputation that can restore the arrays which this node has dropped.
  Ref<Recomputation> recomputation;
  uint32_t step_index = 0;     // The node's position among the steps of `recomputation`.
  uint32_t active_passes = 0;  // How many backward passes are using the restored arrays.
};

}  // namespace gs
