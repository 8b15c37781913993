// One backward pass: which nodes run, in which order, and the sums between them.
#pragma once

#include <vector>

#include "runtime/autograd/engine/engine.h"
#include "runtime/autograd/engine/graph.h"
#include "runtime/autograd/hooks/recompute.h"
#include "runtime/autograd/nodes/gradients.h"
#include "runtime/dispatch/interceptor.h"

namespace gs {

// Plans a backward pass when it is constructed, and executes it in `run`. The caller seeds the
// roots in between, through `sum_at`.
class BackwardPass {
 public:
  // With no targets, as for `backward`, every node will run, including the leaves' accumulators.
  // With targets, as for `grad`, only the nodes between them and the roots will. No gradient flows
  // along a `blocked` edge. Throws if one of the nodes cannot run.
  BackwardPass(std::span<const Edge> roots, std::span<const Edge> targets,
               std::span<const Edge> blocked);

  // The gradient that has accumulated at this edge, or null if the pass does not reach the edge.
  GradientSum* sum_at(const Edge& edge);
  // Uses the caller's seed without a copy, which is safe if all roots are one node. Nothing can
  // write to the seed before the first node has run, so it is copied only if that node passes it
  // on.
  Tensor borrow(const Tensor& seed) { return borrowed_.emplace_back(seed); }
  void run(bool retain_graph);

 private:
  // What the pass knows about one node.
  struct State {
    uint64_t priority = 0;
    uint32_t first_sum = 0;
    // The number of edges into the node from nodes that have yet to run.
    uint32_t waiting = 0;
    bool runs = false;
    bool is_target = false;
  };

  bool receives(uint32_t index) const {
    return index != Graph::kAbsent && (states_[index].runs || states_[index].is_target);
  }
  void prune(std::span<const Edge> targets);
  void visit(uint32_t index);
  void run_node(uint32_t index, std::span<GradientSum> outputs);
  void unshare_seeds();

  Graph graph_;
  bool fills_grads_;
  bool has_called_back_ = false;  // The user's code has run since the saved tensors were checked.
  SmallVector<State, Graph::kSmall> states_;
  SmallVector<GradientSum, Graph::kSmall> sums_;
  std::vector<std::shared_ptr<GradientObserver>> observers_;
  RecomputedArrays recomputed_;
  SmallVector<Tensor, 1> borrowed_;
};

}  // namespace gs
