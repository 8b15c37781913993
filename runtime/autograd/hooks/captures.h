// Captured tensors: those that need a gradient, and that a custom function uses without taking them
// as inputs.
//
//   forward(x)     return x * w          w is captured
//   backward(g)    return g * w          only x gets a gradient, so the backward pass raises
//   backward(g)    (x * w).backward(g)   an inner pass reaches w, as in gradient checkpointing
//
// The node has an edge to each captured tensor, so a backward pass knows whether it needs that
// tensor's gradient.
#pragma once

#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

#include "runtime/autograd/nodes/node.h"
#include "runtime/dispatch/interceptor.h"

namespace gs {

class BackwardPass;

// The history of one captured tensor.
struct Captured {
  Edge edge;
  // The positions of the function's outputs that depend on it.
  std::vector<size_t> outputs;
};

// Follows what a forward function computes from captured tensors.
class CaptureTracker final : public Interceptor {
 public:
  explicit CaptureTracker(const TensorList& inputs);

  Values intercept(const OpInfo& op, Values args, const Continuation& next) override;
  // Returns the captured tensors on which some output depends. Undefined outputs are skipped.
  std::vector<Captured> captured_by(const TensorList& outputs);

 private:
  using Steps = std::vector<size_t>;  // Positions in `steps_`.
  // Either a captured tensor, or an op on the results of earlier steps.
  struct Step {
    Captured captured;
    Steps earlier;
  };
  // A tensor that depends on a captured one. Dependence is tracked by handle and not by storage, so
  // that `detach` ends it.
  struct Dependent {
    Tensor tensor;
    size_t step = 0;
  };
  static constexpr size_t kInput = SIZE_MAX;

  void add_steps_of(const Tensor& tensor, Steps& steps);

  // Nodes from this sequence number on were made by the function itself.
  uint64_t start_ = 0;
  std::vector<Step> steps_;
  std::map<std::pair<const Node*, uint32_t>, size_t> step_by_edge_;
  std::unordered_map<const TensorImpl*, Dependent> dependents_;
};

// Checks that a custom backward function gives its captured tensors their gradients. It lives while
// that function runs.
class CapturedGradients {
 public:
  // Throws RuntimeError if a tensor was captured and the running pass is a `grad`. An inner pass
  // can only add to a leaf's `grad`, and cannot supply a result of the outer one.
  explicit CapturedGradients(std::span<const Edge> captured);
  CapturedGradients(const CapturedGradients&) = delete;
  CapturedGradients& operator=(const CapturedGradients&) = delete;
  ~CapturedGradients();

  // The engine calls this for each backward pass that the thread starts. It checks off the captured
  // tensors that the pass reaches.
  static void note_pass(BackwardPass& pass);
  // Throws RuntimeError for a tensor that no inner pass has reached, unless its `grad` has changed.
  void check_given() const;

 private:
  struct Awaited {
    Edge edge;
    Tensor grad;  // The leaf's `grad` before the backward function ran.
    uint64_t version;
  };

  std::vector<Awaited> awaited_;
  CapturedGradients* outer_ = nullptr;
};

}  // namespace gs
