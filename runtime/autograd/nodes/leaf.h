// Leaves: the node in which a trainable tensor's gradient accumulates, and access to that gradient.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "runtime/autograd/nodes/deferred.h"

namespace gs {

// The node that accumulates a leaf's `grad`. It lives as long as the tensor or any graph that used
// the tensor, and does not own the tensor.
class LeafNode final : public Node {
 public:
  LeafNode() : Node("leaf") {}
  // Makes the accumulator of a non-leaf tensor that retains its gradient. That tensor calls
  // `retire` before it dies, so the pointer is never used while it dangles.
  explicit LeafNode(TensorImpl& retaining_tensor)
      : Node("leaf"), retaining_tensor_(&retaining_tensor) {}
  TensorImpl* retaining_tensor() const { return frozen_ ? nullptr : retaining_tensor_; }

  void backward(Gradients& grads) override;
  bool is_leaf() const override { return true; }
  void check_saved() const override;

  // Adds `sum` to the gradient. It must have the right shape and dtype, and nothing else may refer
  // to it, since it may become the gradient.
  void accumulate(Tensor sum);
  // Adds sparse rows, and keeps them as they are until `grad` is called.
  void accumulate(Ref<DeferredTerms> rows);
  Tensor grad();
  // Returns the sparse rows if they are the whole gradient, and otherwise null.
  Ref<DeferredTerms> sparse_grad();
  // Reads the gradient without the lock. No other thread may be able to run a backward pass.
  const Tensor& peek_grad() const { return grad_; }
  // If `grad` is undefined, `reads_as_zeros` says whether `grad()` returns zeros or nothing.
  void set_grad(Tensor grad, bool reads_as_zeros);
  void clear_grad(bool to_zeros);

  // A frozen leaf, which is one marked `stop_gradient`, discards the gradients that reach it.
  void set_frozen(bool frozen) { frozen_ = frozen; }
  // Adapts to a tensor that `set_tensor` has given another dtype or place. The gradient is dropped,
  // and all graphs, older ones too, deliver the next one in that dtype and on that place.
  void match_dtype_and_place(const Tensor& tensor);
  // Makes any backward pass that would add to this node throw `reason`. It is for a tensor that has
  // changed its shape, and so has a new node.
  void invalidate(std::string reason) {
    error_message_ = std::make_unique<std::string>(std::move(reason));
  }
  // Called when the tensor dies or stops being this leaf. It drops the gradient, which breaks the
  // reference cycle that `create_graph` makes.
  void retire();

 private:
  // This is never held across an op, which may release the interpreter's lock.
  std::mutex mutex_;
  Tensor grad_;
  Ref<DeferredTerms> rows_;  // A part of the gradient that is not in `grad_`. It never changes.
  TensorImpl* retaining_tensor_ = nullptr;
  std::unique_ptr<std::string> error_message_;
  bool reads_as_zeros_ = false;
  bool frozen_ = false;
};

// The tensor's `grad`. It is undefined if the tensor keeps none, or no backward pass has reached
// it.
Tensor grad_of(const Tensor& tensor);
// The indices and rows that make up a sparse gradient, or nothing if the gradient is not sparse.
// An index may repeat. The caller must not write to them.
TensorList sparse_grad_of(const Tensor& tensor);
// Stores a copy, or removes the gradient if `grad` is undefined.
void set_grad(const Tensor& tensor, const Tensor& grad);
// Frees the tensor's gradient. With `set_to_zero`, one that existed reads as zeros afterwards.
void clear_grad(const Tensor& tensor, bool set_to_zero = true);

}  // namespace gs
