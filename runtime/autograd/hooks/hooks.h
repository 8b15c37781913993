// Looking at, changing and keeping the gradient of any tensor on its way through a pass.
#pragma once

#include <span>

#include "runtime/autograd/nodes/callback.h"
#include "runtime/autograd/nodes/node.h"

namespace gs {

struct GradientSum;

class GradientHook : public Callback {
 public:
  // Gets the complete gradient, in memory of its own. An undefined result keeps that gradient.
  virtual Tensor apply(const Tensor& gradient) = 0;
  virtual bool is_removed() const { return false; }
  // A pass that does not retain the graph has run it. It need now live only as long as its tensor,
  // which ends any cycle through the graph; after that it is lost.
  virtual void loosen() {}
  virtual bool is_lost() const { return false; }
};

// The hook belongs to the tensor's present value: a later write does not carry it over.
void register_hook(const Tensor& tensor, Ref<GradientHook> hook);

// Makes `backward` add to the `grad` of a tensor that is no leaf. That follows later writes.
void retain_grads(const Tensor& tensor);

// For the engine: applies a node's hooks to the sums of its outputs, oldest hook first.
void run_hooks(const Node& node, std::span<GradientSum> sums);
void keep_retained(const Node& node, std::span<GradientSum> sums);

}  // namespace gs
