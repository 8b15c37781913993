// What a node's backward function reads and writes, and the sums in which gradients collect.
#pragma once

#include <span>

#include "runtime/autograd/nodes/node.h"

namespace gs {

// The running sum of the gradients of one node output.
struct GradientSum {
  // Undefined stands for zeros. The sum for a narrow float is kept in float32 until `settle`.
  Tensor value;
  const Output* meta;

  // The one place where broadcast gradients are reduced, mixed dtypes are cast, and those of a
  // copy between places are sent back.
  void add(Tensor gradient);
  // Adds the gradient of a view, given by its geometry in a contiguous tensor of this shape.
  // The cost is that of the view, not of the whole.
  void add(const Geometry& view, Tensor gradient);
  // Makes `value` defined, contiguous and referred to by nothing else.
  void make_writable();
  // Gives a defined `value` the output's own dtype.
  void settle();
};

// Whether this handle is the only way to the tensor's memory.
bool is_unshared(const Tensor& tensor);
Tensor filled_like(const Output& meta, Scalar value);
inline Tensor zeros_for(const Output& meta) { return filled_like(meta, 0); }

class Gradients {
 public:
  // `inputs` has an entry for each edge, null where this pass wants no gradient.
  Gradients(std::span<GradientSum> outputs, std::span<GradientSum* const> inputs)
      : outputs_(outputs), inputs_(inputs) {}

  // Whether anything used the output.
  bool has_output(size_t index) const;
  // The gradient of an output: zeros if nothing used that output.
  const Tensor& output(size_t index);
  TensorList outputs();
  // The same, as a contiguous tensor that the node may change and pass on. It is not settled.
  Tensor take_writable(size_t index);

  bool wants(size_t input) const { return inputs_[input] != nullptr; }
  bool wants_any(size_t first, size_t count) const;
  // Of an input that is wanted.
  const Dims& input_shape(size_t input) const { return inputs_[input]->meta->shape; }

  // These ignore an input that is not wanted.
  void give(size_t input, Tensor gradient);
  void give(size_t first, size_t count, TensorList gradients);
  void give_view(size_t input, const Geometry& view, Tensor gradient);

 private:
  std::span<GradientSum> outputs_;
  std::span<GradientSum* const> inputs_;
  SmallVector<size_t, 2> zero_filled_;
};

}  // namespace gs
