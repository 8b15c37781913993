// A tensor's autograd state: whether it needs a gradient, and its history, which is the edge along
// which that gradient goes. views/view.h has worked examples of `epoch`, `severed_epoch` and
// `old_bases`.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/autograd/nodes/callback.h"
#include "runtime/autograd/nodes/grad_mode.h"
#include "runtime/autograd/nodes/leaf.h"

namespace gs {

// The autograd state that few tensors need. It is allocated separately to keep the rest small.
struct RareAutogradMeta : pool::Allocated {
  // The epoch of the last write that reached this base while `stop_gradient` hid its history. A
  // view that has a history and an older epoch is severed.
  uint64_t severed_epoch = 0;
  // Where a view would lie if its base were contiguous. It is set only if the base is not.
  std::optional<Geometry> in_base;
  // The node that accumulates the `grad` of a non-leaf tensor, after `retain_grads`.
  Ref<LeafNode> retained_grad;
  // For each `set_tensor` that moved this base to new storage, a tensor with the old storage and
  // history. The views that stayed on that storage adopt it as their base.
  std::vector<Tensor> old_bases;
  // The `DistributedLayout` of a distributed tensor. The runtime owns it, but only the embedder
  // reads it.
  Ref<Callback> layout;
};

// The autograd state of one tensor. A tensor has none until something needs it.
struct AutogradMeta final : AutogradBase {
  ~AutogradMeta() override;

  RareAutogradMeta& ensure_rare();
  // Frees each of `old_bases` that no view is still waiting to adopt.
  void drop_unused_old_bases();
  // Replaces `edge`, and moves a retained `grad` from the old node to the new one.
  void set_edge(Edge next);

  Edge edge;  // The op that made the tensor, or a leaf's accumulator.
  bool stop_gradient = true;
  // Whether this tensor is the leaf that `edge` leads to. A saved tensor that a node has restored
  // shares a leaf's edge without being that leaf.
  bool owns_leaf = false;
  // Whether this view keeps `stop_gradient` when its base gains a history. That is so if it was
  // made under `no_grad`, or was marked `stop_gradient`.
  bool cut_from_base = false;
  // In a base, this counts the writes that have replaced its history. In a view, it is the base's
  // count when the view's history was last brought up to date.
  uint64_t epoch = 0;
  // The base of a view, which is never a view itself. Read it through `base_of`, since `set_tensor`
  // may have moved it.
  Tensor base;
  std::unique_ptr<RareAutogradMeta> rare;
};

// Returns null for a tensor that has no autograd state yet.
inline AutogradMeta* autograd_of(const Tensor& tensor) {
  return static_cast<AutogradMeta*>(tensor.impl()->autograd.get());
}
AutogradMeta& ensure_autograd(const Tensor& tensor);

// Rebuilds a view's history from its base's, if a write has changed the view's elements since.
void refresh_view(const Tensor& view);

// Whether the tensor needs a gradient. For a view this calls `refresh_view`, which may make a node.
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

// The edge along which the tensor's gradient goes. It is empty if the tensor needs no gradient.
Edge gradient_edge(const Tensor& tensor);
// Makes `edge` the tensor's history. An empty edge makes the tensor a constant.
void set_history(const Tensor& tensor, Edge edge);

// Registers a new tensor as the node's next output. If it is a float, that becomes its history.
void attach(Node& node, const Tensor& result);
void attach(Node& node, const TensorList& results);

// True for a tensor that no recorded op made.
bool is_leaf(const Tensor& tensor);
bool is_trainable_leaf(const Tensor& tensor);
// Sets `stop_gradient`. True hides the tensor's history without dropping it. False brings that
// history back, or makes the tensor a trainable leaf if it had none.
void set_stop_gradient(const Tensor& tensor, bool stop);

}  // namespace gs
