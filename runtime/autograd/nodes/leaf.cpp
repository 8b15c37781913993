#include "runtime/autograd/nodes/leaf.h"

#include "generated/ops_for_runtime.h"
#include "runtime/autograd/nodes/gradients.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/base/message.h"

namespace gs {
namespace {

LeafNode* leaf_of(const Tensor& tensor) {
  const AutogradMeta* meta = autograd_of(tensor);
  if (meta == nullptr) return nullptr;
  if (meta->owns_leaf) return static_cast<LeafNode*>(meta->edge.node.get());
  return meta->rare ? meta->rare->retained_grad.get() : nullptr;
}

void check_fit(const Tensor& grad, const Output& meta) {
  if (grad.place() != meta.place) {
    fail<RuntimeError>("the grad has been moved to {}, but its tensor is on {}", grad.place(),
                       meta.place);
  }
  if (grad.shape() == meta.shape && grad.dtype() == meta.dtype) return;
  fail<RuntimeError>("set_tensor has made the grad {} {}, which does not fit its tensor, {} {}",
                     grad.dtype(), grad.shape(), meta.dtype, meta.shape);
}

}  // namespace

void LeafNode::backward(Gradients& grads) {
  check_saved();
  if (frozen_) return;
  grads.output(0);  // This casts the sum to the leaf's dtype.
  accumulate(grads.take_writable(0));
}

void LeafNode::check_saved() const {
  if (error_message_) throw RuntimeError(*error_message_);
}

void LeafNode::match_dtype_and_place(const Tensor& tensor) {
  if (output(0).dtype == tensor.dtype() && output(0).place == tensor.place()) return;
  output(0) = Output(tensor);
  clear_grad(false);
}

void LeafNode::accumulate(Tensor sum) {
  // The gradient is taken out while it is added to, so that no other thread's share is lost.
  while (true) {
    Tensor earlier;
    {
      const std::lock_guard lock(mutex_);
      if (!grad_.defined()) {
        grad_ = std::move(sum);
        return;
      }
      earlier = std::move(grad_);
    }
    try {
      check_fit(earlier, outputs()[0]);
      const bool in_place = !is_grad_enabled() && !requires_grad(earlier);
      sum = in_place ? ops::add_(earlier, sum) : ops::add(earlier, sum);
    } catch (...) {
      const std::lock_guard lock(mutex_);
      std::swap(grad_, earlier);
      throw;
    }
  }
}

void LeafNode::accumulate(Ref<DeferredTerms> rows) {
  check_saved();
  if (frozen_) return;
  bool settles = false;
  {
    const std::lock_guard lock(mutex_);
    if (rows_) rows->append(*rows_);
    // Someone may hold a dense gradient that exists. More rows than the table has would take more
    // memory than one.
    settles = grad_.defined() || rows->rows() > outputs()[0].shape[0];
    std::swap(rows_, rows);
  }
  if (settles) grad();
}

Ref<DeferredTerms> LeafNode::sparse_grad() {
  const std::lock_guard lock(mutex_);
  return grad_.defined() ? Ref<DeferredTerms>() : rows_;
}

Tensor LeafNode::grad() {
  Ref<DeferredTerms> rows;
  {
    const std::lock_guard lock(mutex_);
    if (!rows_ && (grad_.defined() || !reads_as_zeros_)) return grad_;
    rows = std::move(rows_);
  }
  if (rows) {
    const Unobserved unobserved;
    GradientSum sum{{}, outputs().data(), rows};
    try {
      sum.settle();
      sum.cast_to_output_dtype();
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (rows_) rows->append(*rows_);
      std::swap(rows_, rows);
      throw;
    }
    accumulate(std::move(sum.value));
    return grad();
  }
  Tensor zeros = zeros_for(outputs()[0]);
  const std::lock_guard lock(mutex_);
  if (!grad_.defined()) grad_ = std::move(zeros);
  return grad_;
}

void LeafNode::set_grad(Tensor grad, bool reads_as_zeros) {
  Ref<DeferredTerms> rows;
  const std::lock_guard lock(mutex_);
  std::swap(rows_, rows);
  std::swap(grad_, grad);  // The old one is freed after the lock is released.
  reads_as_zeros_ = reads_as_zeros;
}

void LeafNode::clear_grad(bool to_zeros) {
  Tensor old;
  Ref<DeferredTerms> rows;
  const std::lock_guard lock(mutex_);
  reads_as_zeros_ = to_zeros && (reads_as_zeros_ || grad_.defined() || rows_);
  std::swap(rows_, rows);
  std::swap(grad_, old);
}

void LeafNode::retire() {
  frozen_ = true;
  clear_grad(false);
}

Tensor grad_of(const Tensor& tensor) {
  LeafNode* leaf = leaf_of(tensor);
  Tensor grad = leaf != nullptr ? leaf->grad() : Tensor();
  if (grad.defined()) check_fit(grad, leaf->outputs()[0]);
  return grad;
}

TensorList sparse_grad_of(const Tensor& tensor) {
  LeafNode* leaf = leaf_of(tensor);
  const Ref<DeferredTerms> rows = leaf != nullptr ? leaf->sparse_grad() : Ref<DeferredTerms>();
  if (!rows) return {};
  const auto [indices, values] = rows->factors();
  return {indices, values};
}

void set_grad(const Tensor& tensor, const Tensor& grad) {
  if (!grad.defined()) return clear_grad(tensor, false);
  LeafNode* leaf = leaf_of(tensor);
  if (leaf == nullptr) fail<RuntimeError>("grad: only a leaf that needs a gradient can hold one");
  if (grad.shape() != tensor.shape()) {
    fail<ValueError>("grad: the tensor has shape {}, got {}", tensor.shape(), grad.shape());
  }
  if (grad.dtype() != tensor.dtype()) {
    fail<TypeError>("grad: the tensor is {}, got {}", tensor.dtype(), grad.dtype());
  }
  if (grad.place() != tensor.place()) {
    fail<ValueError>("grad: the tensor is on {}, got {}", tensor.place(), grad.place());
  }
  // `x.grad += y` assigns the gradient to itself.
  if (!grad.is(leaf->grad())) leaf->set_grad(ops::assign(grad), false);
}

void clear_grad(const Tensor& tensor, bool set_to_zero) {
  if (LeafNode* leaf = leaf_of(tensor)) leaf->clear_grad(set_to_zero);
}

}  // namespace gs
