// What only some nodes have, kept apart so that the others stay small.
#pragma once

#include <vector>

#include "runtime/autograd/hooks/hooks.h"
#include "runtime/autograd/hooks/recompute.h"
#include "runtime/autograd/nodes/leaf.h"

namespace gs {

struct Attachments {
  template <class T>
  struct OnOutput {
    uint32_t output;
    Ref<T> item;
  };

  // After a pass that does not retain the graph. It ends cycles through what the user's code holds.
  void let_go();
  // Throws RuntimeError if that has lost a hook.
  void check_hooks(const CallSite& site) const;

  std::vector<OnOutput<GradientHook>> hooks;
  std::vector<OnOutput<LeafNode>> keepers;  // The `grad` of results that retain it.
  Ref<Callback> function;                   // Of a custom node.
  // For each tensor that a custom node saved: its history, if it is neither input nor output.
  std::vector<Edge> saved_histories;
  Ref<Recomputation> recomputation;
  uint32_t ordinal = 0;    // The node's number in the recomputation.
  uint32_t borrowers = 0;  // Passes that are using its recomputed arrays.
};

}  // namespace gs
