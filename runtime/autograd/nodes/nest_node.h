// The base class of the generated nodes of ops whose kernels are loop nests.
#pragma once

#include "runtime/autograd/nodes/rowwise_node.h"
#include "runtime/dispatch/nest.h"

namespace gs {

class NestNode : public RowwiseNode {
 public:
  NestNode(const char* op, const Nest& nest);

 protected:
  const Nest& nest() const { return nest_; }
  // Runs the kernel, whose results are the components of the gradients of `inputs`, in order.
  void run(const NestKernel& kernel, Gradients& grads, std::initializer_list<NestSource> sources,
           std::initializer_list<size_t> inputs) const;

  // The rest serves the op-by-op path of `create_graph`. There a value has one axis for each loop,
  // of size 1 where it does not vary, and a tensor with components is a list of such values.
  TensorList split(const Tensor& value, size_t tensor) const;
  // Undoes `split` for an input's gradient, and sums it over the axes that the input lacks.
  Tensor joined(Gradients& grads, size_t input, const TensorList& components) const;
  Tensor expand_along(const Operand& value, Axes axes) const;
  Tensor positions(size_t axis) const;
  Tensor drawn_again(size_t draw) const;
  Tensor input_integers(size_t input);
  static Tensor retyped(const Operand& value, DType dtype);

 private:
  Nest nest_;
};

}  // namespace gs
