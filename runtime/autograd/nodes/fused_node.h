// Base of the nodes of fused ops, whose gradients all come from one fused kernel.
#pragma once

#include <initializer_list>

#include "runtime/autograd/nodes/gradients.h"
#include "runtime/dispatch/elementwise.h"

namespace gs {

class FusedNode : public Node {
 public:
  FusedNode(const char* op, DType dtype) : Node(op), dtype_(dtype) {}

 protected:
  DType dtype() const { return dtype_; }
  // Kernel inputs. One that was not saved reads as zero: no wanted gradient depends on it.
  Source input_source(size_t input) const { return source(Saved::Role::Input, input); }
  Source output_source(size_t output) const { return source(Saved::Role::Output, output); }
  // Runs the kernel, whose k-th result is the gradient of input `results[k]`.
  void run(const ElementwiseKernel& kernel, Gradients& grads, std::initializer_list<Source> sources,
           std::initializer_list<size_t> results) const;

  // While recording, the formula runs op by op. These give its leaves in the dtype that the
  // kernel would compute in, so that both ways agree.
  Tensor widen(const Operand& value) const;
  Tensor input_value(size_t input);
  Tensor input_condition(size_t input);
  Tensor output_value(size_t output) { return widen(saved_output(output)); }

 private:
  Source source(Saved::Role role, size_t index) const;

  DType dtype_;  // What the inputs promoted to.
};

}  // namespace gs
