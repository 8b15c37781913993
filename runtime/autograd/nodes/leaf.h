// Leaves: the node in which a trainable tensor's gradient accumulates, and access to that gradient.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "runtime/autograd/nodes/node.h"

namespace gs {

// It lives as long as its tensor, or any graph that used the tensor, and does not own the tensor.
class LeafNode final : public Node {
 public:
  LeafNode() : Node("leaf") {}
  // For a tensor that retains its gradient. That is alive until the node is retired.
  explicit LeafNode(TensorImpl& keeping) : Node("leaf"), keeping_(&keeping) {}
  TensorImpl* keeping() const { return frozen_ ? nullptr : keeping_; }

  void backward(Gradients& grads) override;
  bool is_leaf() const override { return true; }
  void check_saved() const override;

  // Takes over a tensor of the right shape and dtype that nothing else refers to.
  void accumulate(Tensor sum);
  Tensor grad();
  // Only while no other thread can run a pass.
  const Tensor& peek_grad() const { return grad_; }
  // With no tensor, the gradient reads as zeros or as absent.
  void set_grad(Tensor grad, bool reads_as_zeros);
  void clear_grad(bool to_zeros);

  void set_frozen(bool frozen) { frozen_ = frozen; }
  // The tensor has another dtype or place. Its gradient is dropped, and every graph, older ones
  // too, gives the next one in that dtype and on that place.
  void follow(const Tensor& tensor);
  // The tensor has another shape, and another node. A pass that would add to this one is refused.
  void refuse(std::string reason) { refusal_ = std::make_unique<std::string>(std::move(reason)); }
  // The tensor is gone. Dropping the gradient breaks the cycle that create_graph makes.
  void retire();

 private:
  std::mutex mutex_;  // Never held across an op, which may let go of the host's lock.
  Tensor grad_;
  TensorImpl* keeping_ = nullptr;
  std::unique_ptr<std::string> refusal_;
  bool reads_as_zeros_ = false;
  bool frozen_ = false;
};

// Undefined for a tensor that keeps no gradient, or that no backward pass has reached.
Tensor grad_of(const Tensor& tensor);
// Stores a copy, or removes the gradient if `grad` is undefined.
void set_grad(const Tensor& tensor, const Tensor& grad);
// Afterwards a gradient that existed reads as zeros, or is removed.
void clear_grad(const Tensor& tensor, bool set_to_zero = true);

}  // namespace gs
