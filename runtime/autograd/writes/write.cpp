#include "runtime/autograd/writes/write.h"

#include <algorithm>

#include "generated/ops_for_runtime.h"
#include "runtime/autograd/views/view.h"
#include "runtime/autograd/writes/overwrite.h"
#include "runtime/base/message.h"
#include "runtime/tensor/copy.h"

namespace gs {

Write::Write(const char* op, const Tensor& target) : op_(op), target_(&target) {
  if (!target.defined()) fail<TypeError>("the target must be a tensor, got None");
  storage_ = &target.array().storage();
  writes_any_ = target.numel() > 0;
  if (target.array().is_read_only()) {
    fail<ValueError>("the target shares the memory of a read-only array; write to a clone of it");
  }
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

bool Write::may_overwrite(const Array& array) const {
  return array.shares_storage(target_->array()) || array.may_overlap(target_->array());
}

void Write::protect(Node& node) const {
  Array original;
  Array copy;
  for (Saved& saved : node.saved()) {
    if (!may_overwrite(saved.array)) continue;
    if (!saved.array.is_same_as(original)) {
      original = saved.array;
      copy = clone(original);
    }
    saved.hold(copy);
  }
}

Tensor Write::protect(const Tensor& input, bool recording) const {
  return recording && input.defined() && may_overwrite(input.array()) ? ops::assign(input) : input;
}

TensorList Write::protect(TensorList inputs, bool recording) const {
  for (Tensor& input : inputs) input = protect(input, recording);
  return inputs;
}

void Write::check_unmoved() const {
  if (&target_->array().storage() != storage_) {
    fail<RuntimeError>("set_tensor gave the target new memory while the op was running");
  }
}

bool Write::is_no_op(const Node* node) const {
  if (writes_any_ || node == nullptr) return !writes_any_;
  const auto is_set = [](const Edge& edge) { return static_cast<bool>(edge); };
  return requires_grad(*target_) &&
         node->edges()[0].node.get() == gradient_edge(*target_).node.get() &&
         std::none_of(node->edges().begin() + 1, node->edges().end(), is_set);
}

void Write::bump_version() const {
  if (writes_any_) storage_->note_write(current_site(op_));
}

void Write::commit(Node* node) const {
  check_unmoved();
  Edge source = node != nullptr ? node->add_output(*target_) : Edge();
  if (is_no_op(node)) return;
  bump_version();
  record(std::move(source));
}

void Write::store(const Tensor& result) const {
  check_result(result.shape(), result.dtype());
  if (result.place() != target_->place()) fail_mixed_places(target_->place(), result.place());
  const Tensor stored =
      result.dtype() == target_->dtype() ? result : ops::cast(result, target_->dtype());
  Edge source = gradient_edge(stored);
  check_unmoved();
  copy_array(stored.array(), target_->array());
  bump_version();
  record(std::move(source));
}

void Write::record(Edge source) const {
  const Tensor& target = *target_;
  if (!is_grad_enabled() || !is_float(target.dtype())) return;

  const Tensor& base = base_of(target);
  const AutogradMeta* before = autograd_of(base);
  const bool was_frozen = before != nullptr && before->stop_gradient && before->edge;
  if (!source && !requires_grad(base) && (!was_frozen || before->edge.node->is_leaf())) return;

  // A history that stop_gradient had put aside no longer fits the values, and is dropped.
  if (source && base.is(target)) {
    set_history(base, std::move(source));
  } else if (source || requires_grad(base)) {
    set_history(base, overwritten(op_, base, geometry_in_base(target), std::move(source)));
  } else {
    set_history(base, {});
  }
  AutogradMeta& meta = *autograd_of(base);
  ++meta.epoch;
  if (was_frozen) meta.ensure_rare().severed_epoch = meta.epoch;
  // The view is left out of date, so that its next use rebuilds its history from the base's.
  if (!base.is(target)) {
    AutogradMeta& view = *autograd_of(target);
    view.cut_from_base = false;
    view.epoch = 0;
    view.set_edge({});
  }
}

}  // namespace gs
