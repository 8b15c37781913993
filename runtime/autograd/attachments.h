// What only some nodes have, kept apart so that the others stay small.
#pragma once

#include <vector>

#include "runtime/autograd/hooks.h"
#include "runtime/autograd/leaf.h"
#include "runtime/autograd/recompute.h"

namespace gs {

struct Attachments {
  template <class T>
  struct OnOutput {
    uint32_t output;
    Ref<T> item;
  };

  // For a node that cannot run again. It ends the cycles through what the user's code captured.
  void free_callbacks();

  std::vector<OnOutput<GradientHook>> hooks;
  std::vector<OnOutput<LeafNode>> keepers;  // The `grad` of results that retain it.
  bool lost_hooks = false;
  Ref<Callback> function;  // Of a custom node.
  Ref<Recomputation> recomputation;
  uint32_t ordinal = 0;    // The node's number in the recomputation.
  uint32_t borrowers = 0;  // Passes that are using its recomputed arrays.
};

// The callbacks that would be freed with this tensor, because nothing else leads to them.
std::vector<const Callback*> callbacks_owned_by(const Tensor& tensor);

}  // namespace gs
