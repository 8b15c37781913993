#include "runtime/autograd/write.h"

#include "runtime/autograd/engine_ops.h"
#include "runtime/autograd/gradients.h"
#include "runtime/autograd/view.h"
#include "runtime/core/copy.h"
#include "runtime/core/message.h"

namespace gs {
namespace {

// The history of a base in which one region was replaced. Edge 0 leads to the old base, edge 1 to
// the new values. It edits the gradient in place, so a loop of writes to rows stays linear.
class OverwriteNode final : public Node {
 public:
  OverwriteNode(const char* op, Geometry region) : Node(op), region_(std::move(region)) {}

  void backward(Gradients& grads) override {
    Tensor whole = grads.take_writable(0);
    {
      const Tensor part = ops::_strided(whole, region_.shape, region_.strides, region_.offset);
      if (grads.wants(1)) grads.give(1, ops::assign(part));
      if (grads.wants(0)) ops::fill_(part, 0);
    }
    grads.give(0, std::move(whole));
  }

 private:
  Geometry region_;
};

}  // namespace

Write::Write(const OpInfo& op, const Tensor& target) : op_(&op), target_(&target) {
  if (!target.defined()) fail<TypeError>("the target must be a tensor, got None");
  if (!target.is_contiguous() && target.array().geometry().may_overlap_itself()) {
    fail<ValueError>(
        "the target (shape {}, strides {}) overlaps itself, as an expanded tensor does; write to "
        "a clone of it",
        target.shape(), target.strides());
  }
  if (!is_grad_enabled()) return;
  const Tensor& base = base_of(target);
  if (is_trainable_leaf(base)) {
    fail<RuntimeError>(
        "the target is {}a leaf that needs a gradient; write to it under no_grad(), or use an "
        "out-of-place op",
        base.is(target) ? "" : "a view of ");
  }
  if (base.is(target)) return;
  if (requires_grad(base) && !requires_grad(target)) {
    fail<RuntimeError>(
        "the target is a view with no history (made under no_grad, or marked stop_gradient) of a "
        "tensor that has one; take the view again, or write under no_grad()");
  }
  if (!requires_grad(base) && requires_grad(target)) {
    fail<RuntimeError>(
        "the target is a view with a history of a tensor that has since been marked "
        "stop_gradient; take the view again, or write to a clone");
  }
  if (!base.is_contiguous() && base.array().geometry().may_overlap_itself()) {
    fail<ValueError>("the target is a view of a tensor that overlaps itself; write to a clone");
  }
}

void Write::check_result(const Dims& shape, DType dtype) const {
  if (shape != target_->shape()) {
    fail<ValueError>("the result has shape {}, but an in-place op keeps its target's shape {}",
                     shape, target_->shape());
  }
  if (kind_of(dtype) > kind_of(target_->dtype())) {
    fail<TypeError>("the result is {}, but an in-place op keeps its target's dtype {}", dtype,
                    target_->dtype());
  }
}

void Write::check_apart_from(const Write& other) const {
  if (target_->is(*other.target_) || target_->array().may_overlap(other.target_->array())) {
    fail<ValueError>("two of the targets overlap");
  }
}

void Write::protect(Node& node) const {
  Array original;
  Array copy;
  for (Saved& saved : node.saved()) {
    if (!saved.array.shares_storage(target_->array())) continue;
    if (!saved.array.is_same_as(original)) {
      original = saved.array;
      copy = clone(original);
    }
    saved.array = copy;
    saved.version = copy.storage().version();
  }
}

Tensor Write::protect(const Tensor& input, bool recording) const {
  const bool at_risk =
      recording && input.defined() && input.array().shares_storage(target_->array());
  return at_risk ? ops::assign(input) : input;
}

TensorList Write::protect(TensorList inputs, bool recording) const {
  for (Tensor& input : inputs) input = protect(input, recording);
  return inputs;
}

void Write::commit(Node* node) const {
  commit_edge(node != nullptr ? node->add_output(target_->shape(), target_->dtype()) : Edge());
}

void Write::store(const Tensor& result) const {
  check_result(result.shape(), result.dtype());
  const Tensor stored =
      result.dtype() == target_->dtype() ? result : ops::cast(result, target_->dtype());
  Edge source = gradient_edge(stored);
  copy_array(stored.array(), target_->array());
  commit_edge(std::move(source));
}

void Write::commit_edge(Edge source) const {
  const Tensor& target = *target_;
  target.array().storage().note_write({op_->name, current_line()});
  if (!is_grad_enabled() || !is_float(target.dtype())) return;

  const Tensor& base = base_of(target);
  const AutogradMeta* before = autograd_of(base);
  const bool was_frozen = before != nullptr && before->stop_gradient && before->edge;
  if (!source && !requires_grad(base) && (!was_frozen || before->owns_leaf)) return;

  // A history that stop_gradient had put aside no longer fits the values, and is dropped.
  if (source && base.is(target)) {
    set_history(base, std::move(source));
  } else if (source || requires_grad(base)) {
    const auto node = make_ref<OverwriteNode>(op_->name, geometry_in_base(target));
    node->connect(base);
    node->connect(std::move(source));
    set_history(base, node->add_output(base.shape(), base.dtype()));
  } else {
    set_history(base, {});
  }
  AutogradMeta& meta = *autograd_of(base);
  ++meta.epoch;
  if (was_frozen) meta.severed_epoch = meta.epoch;
  if (!base.is(target)) {  // Like any target, a view takes the history of what was written.
    autograd_of(target)->cut_from_base = false;
    autograd_of(target)->edge = Edge();
    autograd_of(target)->epoch = 0;
  }
}

void set_value(const Tensor& target, const Tensor& source) try {
  if (source.shape() != target.shape()) {
    fail<ValueError>("the tensor has shape {}, got {}", target.shape(), source.shape());
  }
  if (source.dtype() != target.dtype()) {
    fail<TypeError>("the tensor is {}, got {}", target.dtype(), source.dtype());
  }
  const GradMode mode(is_grad_enabled() && !is_trainable_leaf(base_of(target)));
  ops::copy_(target, Tensor(source.array()));
  target.array().storage().rename_last_write("set_value");
} catch (Error& error) {
  error.attribute_to("set_value");
  throw;
}

}  // namespace gs
