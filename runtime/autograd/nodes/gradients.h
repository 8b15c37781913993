// What a node's backward function reads and writes, and the sums in which gradients collect.
#pragma once

#include <span>

#include "runtime/autograd/nodes/deferred.h"

namespace gs {

// The running sum of the gradients of one node output.
struct GradientSum {
  // An undefined value stands for zeros. The sum for a narrow float is kept in float32 until
  // `cast_to_output_dtype`.
  Tensor value;
  const Output* meta;
  // More terms, which the engine adds with `settle` before the node runs.
  Ref<DeferredTerms> deferred;
  // A second term in half precision, which `value` does not include yet. If it stays the last, as
  // in a residual block, one addition rounds the sum as float32 and a cast would, in a quarter of
  // the memory traffic.
  Tensor held;

  // Adds a term. Only this function sums a gradient over broadcast axes, casts it, and moves it to
  // the output's place, so no node has to.
  void add(Tensor gradient);
  // Adds the gradient of a view, where `view` is its geometry in a contiguous tensor of the
  // output's shape. The cost is proportional to the view's size, and not to the output's.
  void add(const Geometry& view, Tensor gradient);
  void settle();
  // Adds the held term, if any, in float32. Call it before reading `value` directly.
  void add_held();
  // Makes `value` defined, contiguous and referred to by nothing else.
  void make_writable();
  // Gives a defined `value` the output's own dtype.
  void cast_to_output_dtype();
};

// Whether nothing but this handle can reach the tensor's memory, so that it is safe to overwrite.
bool is_unshared(const Tensor& tensor);
Tensor filled_like(const Output& meta, Scalar value);
inline Tensor zeros_for(const Output& meta) { return filled_like(meta, 0); }
// Returns what a rule gave for an optional input that is there. Throws RuntimeError if it gave
// None.
Tensor required_gradient(Tensor gradient, const char* input);

// The argument of `Node::backward`. The node reads its outputs' gradients from it, and gives it
// those of its inputs.
class Gradients {
 public:
  // `inputs` has an entry for each edge, null where this pass wants no gradient.
  // `destinations` is empty, or has for each edge the array where its gradient will end up, if any.
  Gradients(std::span<GradientSum> outputs, std::span<GradientSum* const> inputs,
            std::span<const Array> destinations = {})
      : outputs_(outputs), inputs_(inputs), destinations_(destinations) {}

  // Whether any gradient has reached this output.
  bool has_output(size_t index) const;
  // The gradient of an output, or zeros if none has reached it.
  const Tensor& output(size_t index);
  TensorList outputs();
  // Takes the gradient of an output as a contiguous tensor that the node may change and pass on.
  // For a narrow float it may still be in float32.
  Tensor take_writable(size_t index);

  // Whether this backward pass needs the gradient of that input.
  bool wants(size_t input) const { return inputs_[input] != nullptr; }
  bool wants_any(size_t first, size_t count) const;
  // The input must be one that the pass `wants`.
  const Dims& input_shape(size_t input) const { return inputs_[input]->meta->shape; }
  // Returns memory for the only term of an input's gradient: its destination if that fits, and
  // otherwise a new tensor whose axes lie as those of `model` do.
  Tensor allocate(size_t input, const Array* model, const Dims& shape, DType dtype,
                  Place place) const;

  // These add to the gradients of inputs. They ignore an input that the pass does not want.
  void give(size_t input, Tensor gradient);
  void give(size_t first, size_t count, TensorList gradients);
  void give_view(size_t input, const Geometry& view, Tensor gradient);
  // Adds a term that is evaluated later. The input must be one that the pass `wants`.
  void defer(size_t input, DeferredTerms::Form form, Tensor first, Tensor second);

 private:
  std::span<GradientSum> outputs_;
  std::span<GradientSum* const> inputs_;
  std::span<const Array> destinations_;
  SmallVector<size_t, 2> zero_filled_;
};

}  // namespace gs
