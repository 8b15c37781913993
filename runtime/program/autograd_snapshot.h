// A snapshot of the autograd state of the caller's tensors, so that a run of a program can be
// undone when a guard fails. undo_log.h does the same for their values.
#pragma once

#include <optional>
#include <vector>

#include "runtime/autograd/nodes/history.h"

namespace gs::program {

// Saves the tensors' histories, their `stop_gradient`, and the gradients that a backward pass from
// them would add to.
class AutogradSnapshot {
 public:
  // Set `reaches_gradients` if the run may write to those gradients in place. Their values are then
  // copied too.
  AutogradSnapshot(const TensorList& inputs, const TensorList& state, bool reaches_gradients);
  void restore() const;

 private:
  struct History {
    Tensor tensor;
    Edge edge;
    bool stop_gradient;
    bool owns_leaf;
    bool cut_from_base;
    uint64_t epoch;
    uint64_t severed_epoch;
    Tensor base;
    std::optional<Geometry> in_base;
  };
  struct Gradient {
    Ref<Node> leaf;
    Tensor tensor;
    Array values;
  };

  void keep_history(const Tensor& tensor);
  void keep_gradient(const Ref<Node>& leaf);
  void keep_gradients_behind(std::vector<Ref<Node>> pending);

  bool reaches_gradients_;
  std::vector<History> histories_;
  std::vector<Gradient> gradients_;
};

}  // namespace gs::program
