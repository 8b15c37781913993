#include "runtime/autograd/writes/setters.h"

#include "generated/ops_for_runtime.h"
#include "runtime/autograd/nodes/attachments.h"
#include "runtime/autograd/views/view.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/interceptor.h"
#include "runtime/tensor/copy.h"

namespace gs {
namespace {

// Returns the `old_bases` that the target has after a move. The new one among them keeps the old
// storage and history, for the target's views to adopt as their base.
TensorList old_bases_of(const Tensor& target) {
  AutogradMeta& meta = ensure_autograd(target);
  TensorList old_bases = meta.rare ? std::move(meta.rare->old_bases) : TensorList();
  // Each view holds a handle, so this tensor has none.
  if (target.impl()->use_count() == 1) return {};
  if (meta.base.defined()) return old_bases;
  AutogradMeta& old_base = ensure_autograd(old_bases.emplace_back(target.array()));
  old_base.edge = meta.edge;
  old_base.stop_gradient = meta.stop_gradient;
  old_base.epoch = meta.epoch;
  if (meta.rare) old_base.ensure_rare().severed_epoch = meta.rare->severed_epoch;
  return old_bases;
}

// Keeps a moved tensor a leaf. Older graphs lead to its old node, so it keeps that node unless its
// shape has changed and their gradients cannot fit.
void transfer_leaf(AutogradMeta& from, const Tensor& target) {
  auto& old = static_cast<LeafNode&>(*from.edge.node);
  const Dims& shape = old.outputs()[0].shape;
  if (shape == target.shape()) {
    AutogradMeta& meta = ensure_autograd(target);
    meta.edge = from.edge;
    meta.stop_gradient = from.stop_gradient;
    meta.owns_leaf = std::exchange(from.owns_leaf, false);
    return old.match_dtype_and_place(target);
  }
  if (!from.stop_gradient) {
    old.invalidate(message(
        "the graph used a leaf of shape {}, and {} has since given it the shape {}, which its "
        "gradient does not fit; run backward before that, or run forward again",
        shape, target.array().storage().last_write(), target.shape()));
  }
  set_stop_gradient(target, false);
  if (Attachments* attached = old.attachments()) {
    gradient_edge(target).node->ensure_attachments().hooks = std::exchange(attached->hooks, {});
  }
  set_stop_gradient(target, from.stop_gradient);
}

}  // namespace

void set_value(const Tensor& target, const Tensor& source) try {
  if (source.shape() != target.shape()) {
    fail<ValueError>("the tensor has shape {}, got {}", target.shape(), source.shape());
  }
  if (source.dtype() != target.dtype()) {
    fail<TypeError>("the tensor is {}, got {}", target.dtype(), source.dtype());
  }
  const OuterCall outer("set_value");
  const GradMode mode(is_grad_enabled() && !is_trainable_leaf(base_of(target)));
  ops::copy_(target, Tensor(source.array()), true);
} catch (Error& error) {
  error.attribute_to("set_value");
  throw;
}

void set_tensor(const Tensor& target, const Tensor& source, std::optional<Place> place) try {
  if (is_trainable_leaf(target) && !is_float(source.dtype())) {
    fail<TypeError>("a tensor that needs a gradient must stay a float, got {}", source.dtype());
  }
  report_value_read(source);
  Array moved = clone(source.array(), source.dtype(), place.value_or(target.place()));
  moved.storage().take_version_of(target.array().storage());
  moved.storage().note_write(current_site("set_tensor"));

  TensorList old_bases = old_bases_of(target);
  target.impl()->array = std::move(moved);
  const std::unique_ptr<AutogradBase> old_state = std::move(target.impl()->autograd);
  if (!old_bases.empty()) {
    ensure_autograd(target).ensure_rare().old_bases = std::move(old_bases);
    autograd_of(target)->drop_unused_old_bases();
  }
  auto& old = static_cast<AutogradMeta&>(*old_state);
  if (old.owns_leaf && is_float(target.dtype())) transfer_leaf(old, target);
} catch (Error& error) {
  error.attribute_to("set_tensor");
  throw;
}

}  // namespace gs
