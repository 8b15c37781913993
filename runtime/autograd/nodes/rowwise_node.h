// The base class of the generated nodes of rowwise ops. Their backward kernel recomputes the
// reductions that it needs, so the forward call saves none.
#pragma once

#include "runtime/autograd/nodes/fused_node.h"
#include "runtime/dispatch/rowwise.h"

namespace gs {

class RowwiseNode : public FusedNode {
 public:
  RowwiseNode(const char* op, DType dtype, RowShape rows)
      : FusedNode(op, dtype), rows_(std::move(rows)) {}
  RowwiseNode(const char* op, const Rowwise& call) : RowwiseNode(op, call.dtype(), call.rows()) {}

 protected:
  const RowShape& rows() const { return rows_; }
  // The gradient of an output whose formula is evaluated at each element. If the call returned one
  // value for each row, that value's gradient is divided evenly among the row's elements.
  Tensor element_grad(Gradients& grads, size_t output) const;
  // Like `element_grad`, for a surrogate gradient. Its formula need not be linear in the gradient,
  // so the first element of each row gets all of it.
  Tensor undivided_grad(Gradients& grads, size_t output) const;
  // Runs the kernel, whose k-th result is the gradient of input `results[k]`.
  void run(const RowwiseKernel& kernel, Gradients& grads, std::initializer_list<Source> sources,
           std::initializer_list<size_t> results) const;

  // Broadcasts a value to the shape of all rows, for the op-by-op path of `create_graph`.
  Tensor expand_to_rows(const Operand& value) const;

 private:
  RowShape rows_;
};

}  // namespace gs
