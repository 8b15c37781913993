// Tensors that need a gradient, and that a custom function uses without taking them as inputs.
//
//   forward(x)     return x * w          w is captured
//   backward(g)    return g * w          only x gets a gradient, so the pass raises
//   backward(g)    (x * w).backward(g)   an inner pass reaches w, as in gradient checkpointing
//
// The node has an edge to each captured tensor, so a pass knows whether it needs that gradient.
#pragma once

#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

#include "runtime/autograd/nodes/node.h"
#include "runtime/dispatch/interceptor.h"

namespace gs {

class Pass;

struct Captured {
  Edge edge;
  std::vector<size_t> outputs;  // Those that depend on it.
};

// Follows what a forward function computes from captured tensors.
class CaptureTracker final : public Interceptor {
 public:
  explicit CaptureTracker(const TensorList& inputs);

  Values intercept(const OpInfo& op, Values args, const Continuation& next) override;
  // Those on which some output depends. An undefined output is left out.
  std::vector<Captured> captured_by(const TensorList& outputs);

 private:
  using Steps = std::vector<size_t>;  // Positions in `steps_`.
  // Either a captured tensor, or an op on the results of earlier steps.
  struct Step {
    Captured captured;
    Steps earlier;
  };
  // By handle and not by storage, so that `detach` ends a dependence.
  struct Dependent {
    Tensor tensor;
    size_t step = 0;
  };
  static constexpr size_t kInput = SIZE_MAX;

  void add_steps_of(const Tensor& tensor, Steps& steps);

  uint64_t start_ = 0;  // Later nodes belong to a graph that the function has made for itself.
  std::vector<Step> steps_;
  std::map<std::pair<const Node*, uint32_t>, size_t> step_by_edge_;
  std::unordered_map<const TensorImpl*, Dependent> dependents_;
};

// Lasts while a backward function runs, which has to give these captured tensors their gradients.
class CapturedGradients {
 public:
  // Throws RuntimeError if there are any and the pass is a `grad`, which an inner pass cannot
  // serve.
  explicit CapturedGradients(std::span<const Edge> captured);
  CapturedGradients(const CapturedGradients&) = delete;
  CapturedGradients& operator=(const CapturedGradients&) = delete;
  ~CapturedGradients();

  // For each pass that this thread starts.
  static void note_pass(Pass& pass);
  // Throws RuntimeError for a tensor that no inner pass has reached, unless its `grad` has changed.
  void check_given() const;

 private:
  struct Awaited {
    Edge edge;
    Tensor grad;  // A leaf's, at the start.
    uint64_t version;
  };

  std::vector<Awaited> awaited_;
  CapturedGradients* outer_ = nullptr;
};

}  // namespace gs
