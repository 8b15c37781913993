// Base of the nodes of rowwise ops. Their kernel works out again what it needs of each row.
#pragma once

#include "runtime/autograd/nodes/fused_node.h"
#include "runtime/dispatch/rowwise.h"

namespace gs {

class RowwiseNode : public FusedNode {
 public:
  RowwiseNode(const char* op, const Rowwise& call)
      : FusedNode(op, call.dtype()), rows_(call.rows()) {}

 protected:
  const RowShape& rows() const { return rows_; }
  // The gradient of a result that is computed at each element. If the call gave one value for each
  // row, the row's elements share that value's gradient.
  Tensor element_grad(Gradients& grads, size_t output) const;
  // The same for a surrogate's rule, which need not be linear: the first element gets all of it.
  Tensor undivided_grad(Gradients& grads, size_t output) const;
  // Runs the kernel, whose k-th result is the gradient of input `results[k]`.
  void run(const RowwiseKernel& kernel, Gradients& grads, std::initializer_list<Source> sources,
           std::initializer_list<size_t> results) const;

  // While recording: the value at every element.
  Tensor spread(const Operand& value) const;

 private:
  RowShape rows_;
};

}  // namespace gs
