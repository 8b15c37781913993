// The base class of the generated nodes of fused ops, whose gradients all come from one kernel.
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
  // These return a saved value as an input of the kernel. A value that was not saved reads as zero,
  // which is safe because no wanted gradient depends on it.
  Source input_source(size_t input) const { return source(Saved::Role::Input, input); }
  Source output_source(size_t output) const { return source(Saved::Role::Output, output); }
  // An input whose gradient is that of an output. Only to be summed does it go through the kernel.
  struct Unchanged {
    size_t input;
    size_t output;
  };
  // Runs the kernel, whose k-th result is the gradient of input `results[k]`.
  void run(const ElementwiseKernel& kernel, Gradients& grads, std::initializer_list<Source> sources,
           std::initializer_list<size_t> results,
           std::initializer_list<Unchanged> unchanged = {}) const;
  // Whether a kernel of `numel` elements should itself sum this input's gradient over the axes
  // along which the input is broadcast. A small kernel is quicker if it leaves that to the engine.
  static bool needs_sum(const Gradients& grads, size_t input, int64_t numel);

  // Under `create_graph` the formula runs op by op, and not as one kernel. These return its
  // operands in the dtype that the kernel computes in, so that both paths give the same values.
  Tensor widen(const Operand& value) const;
  Tensor input_value(size_t input);
  Tensor input_condition(size_t input);
  Tensor output_value(size_t output) { return widen(saved_output(output)); }
  // Like `where(is_used, value, 0)`, but if it is not used, no gradient at all flows back into it.
  static Tensor only_if(bool is_used, const Tensor& value);

 private:
  Source source(Saved::Role role, size_t index) const;

  DType dtype_;  // The dtype to which the inputs were promoted.
};

}  // namespace gs
