// A tensor's autograd state: whether it needs a gradient, and where that gradient goes.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/autograd/nodes/callback.h"
#include "runtime/autograd/nodes/grad_mode.h"
#include "runtime/autograd/nodes/leaf.h"

namespace gs {

// The parts of a tensor's state that few tensors have.
struct RareAutogradMeta : pool::Allocated {
  // The last write to a base that dropped a history which stop_gradient had put aside.
  uint64_t severed_epoch = 0;
  // A view's geometry in a contiguous tensor of the base's shape, if the base is not contiguous.
  std::optional<Geometry> in_base;
  // Holds the `grad` of a tensor that is no leaf, but retains it.
  Ref<LeafNode> keeper;
  // What a base was before each move to new storage, for the views that stayed behind.
  std::vector<Tensor> former_selves;
  // Of a distributed tensor: what its data are a part of. Only the embedding language reads it.
  Ref<Callback> layout;
};

struct AutogradMeta final : AutogradBase {
  ~AutogradMeta() override;

  RareAutogradMeta& ensure_rare();
  // Drops each former self that no view is still to adopt.
  void forget_former_selves();
  // Takes a retained `grad` along.
  void set_edge(Edge next);

  Edge edge;  // The op that made the tensor, or a leaf's accumulator.
  bool stop_gradient = true;
  bool owns_leaf = false;  // A restored saved tensor shares a leaf's edge without being the leaf.
  // A view that was made under no_grad or marked stop_gradient does not follow its base.
  bool cut_from_base = false;
  // A base counts the writes that replaced its history. A view keeps the count that it last saw.
  uint64_t epoch = 0;
  Tensor base;  // Of a view. A base is never a view itself. Read it through `base_of`.
  std::unique_ptr<RareAutogradMeta> rare;
};

inline AutogradMeta* autograd_of(const Tensor& tensor) {
  return static_cast<AutogradMeta*>(tensor.impl()->autograd.get());
}
AutogradMeta& ensure_autograd(const Tensor& tensor);

// Gives a view the history that its base has now, if a write has replaced it.
void refresh_view(const Tensor& view);

inline bool requires_grad(const Tensor& tensor) {
  const AutogradMeta* meta = autograd_of(tensor);
  if (meta == nullptr) return false;
  if (meta->base.defined()) refresh_view(tensor);
  return !meta->stop_gradient;
}

namespace detail {
inline bool wants_gradient(const Tensor& input) { return input.defined() && requires_grad(input); }
inline bool wants_gradient(const Operand& input) {
  return input.is_tensor() && requires_grad(input.tensor());
}
bool wants_gradient(const TensorList& inputs);
}  // namespace detail

// Whether an op with these differentiable inputs must record a node.
template <class... Inputs>
bool should_record(const Inputs&... inputs) {
  return is_grad_enabled() && (detail::wants_gradient(inputs) || ...);
}

// Empty if the tensor needs no gradient.
Edge gradient_edge(const Tensor& tensor);
void set_history(const Tensor& tensor, Edge edge);

// Makes a fresh tensor the node's next output.
void attach(Node& node, const Tensor& result);
void attach(Node& node, const TensorList& results);

// True for a tensor that no recorded op made.
bool is_leaf(const Tensor& tensor);
bool is_trainable_leaf(const Tensor& tensor);
// Turning it off gives a tensor with history that history back, and makes any other a leaf.
void set_stop_gradient(const Tensor& tensor, bool stop);

}  // namespace gs
