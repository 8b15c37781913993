// Gradient hooks and `retain_grads`: seeing, changing or keeping any tensor's gradient during a
// backward pass.
#pragma once

#include <span>

#include "runtime/autograd/nodes/callback.h"
#include "runtime/autograd/nodes/node.h"

namespace gs {

struct GradientSum;

// A function that a backward pass calls with the gradient of one tensor.
class GradientHook : public Callback {
 public:
  // Receives the complete gradient, in memory that it may overwrite. It returns a replacement, or
  // an undefined tensor to keep that gradient.
  virtual Tensor apply(const Tensor& gradient) = 0;
  // Whether the user has removed the hook, so that it must not run.
  virtual bool is_removed() const { return false; }
  // Called after a backward pass that does not retain the graph. From then on the hook may hold the
  // user's code weakly, which breaks any reference cycle through the graph.
  virtual void hold_weakly() {}
  // Whether the weakly held code has been freed. A pass that needs the hook then throws.
  virtual bool is_lost() const { return false; }
};

// The hook belongs to the tensor's present value: a later write does not carry it over.
void register_hook(const Tensor& tensor, Ref<GradientHook> hook);

// Makes `backward` add to the `grad` of a tensor that is not a leaf. After an in-place write, that
// is the gradient of the tensor's new value.
void retain_grads(const Tensor& tensor);

// Applies a node's hooks to the gradients of its outputs, oldest hook first. The engine calls it.
void run_hooks(const Node& node, std::span<GradientSum> sums);
// Adds those gradients to the `grad` of each output on which `retain_grads` was called.
void accumulate_retained_grads(const Node& node, std::span<GradientSum> sums);

}  // namespace gs
