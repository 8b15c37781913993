// One backward pass: which nodes run, in which order, and the sums between them.
#pragma once

#include <vector>

#include "runtime/autograd/engine/engine.h"
#include "runtime/autograd/engine/graph.h"
#include "runtime/autograd/hooks/recompute.h"
#include "runtime/autograd/nodes/gradients.h"
#include "runtime/dispatch/interceptor.h"

namespace gs {

class Pass {
 public:
  // With no targets it runs every node, the leaves' accumulators too; with targets, only the nodes
  // between them and the roots. Throws if one of those nodes cannot run.
  Pass(std::span<const Edge> roots, std::span<const Edge> targets, std::span<const Edge> blocked);

  // Null if the pass does not reach the edge.
  GradientSum* sum_at(const Edge& edge);
  // For the seed of an only root. Nothing can write to it before the first node has run, so the
  // pass copies it only if that node hands it on.
  Tensor borrow(const Tensor& seed) { return borrowed_ = seed; }
  void run(bool retain_graph);

 private:
  struct State {
    uint64_t priority = 0;
    uint32_t first_sum = 0;
    uint32_t waiting = 0;  // Edges into the node from nodes that have yet to run.
    bool runs = false;
    bool is_target = false;
  };

  bool receives(uint32_t index) const {
    return index != Graph::kAbsent && (states_[index].runs || states_[index].is_target);
  }
  void prune(std::span<const Edge> targets);
  void visit(uint32_t index);
  void run_node(uint32_t index, std::span<GradientSum> outputs);
  void give_back_seed();

  Graph graph_;
  bool fills_grads_;
  bool has_called_back_ = false;  // The user's code has run since the saved tensors were checked.
  SmallVector<State, Graph::kSmall> states_;
  SmallVector<GradientSum, Graph::kSmall> sums_;
  std::vector<std::shared_ptr<GradientObserver>> observers_;
  Recomputed recomputed_;
  Tensor borrowed_;
};

}  // namespace gs
