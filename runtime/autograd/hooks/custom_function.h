// A function whose gradient the user writes, such as Python's PyLayer.
#pragma once

#include <vector>

#include "runtime/autograd/nodes/callback.h"
#include "runtime/tensor/tensor.h"

namespace gs {

// One call of a custom function. A subclass holds the arguments, and supplies both directions.
class CustomFunction : public Callback {
 public:
  // A tensor that `forward` saves for `backward`.
  struct SavedTensor {
    Tensor tensor;
    uint64_t version;         // Its `inplace_version` when it was saved.
    bool is_scratch = false;  // Forward may go on to write to it, unless it is part of an input.
  };
  // What `forward` returns.
  struct Results {
    TensorList outputs;
    std::vector<SavedTensor> saved;
    TensorList constants;        // Outputs and saved tensors that have no gradient.
    bool keeps_objects = false;  // Whether backward also gets floats, arrays or opaque objects.
    bool zero_fills = true;      // Whether an unused output's gradient is zeros, or undefined.
  };

  // Computes the outputs, with no history recorded. It may overwrite an input, and must then return
  // that input.
  virtual Results forward() = 0;
  // Takes a gradient for each output, and returns one for each input. An undefined one means zeros.
  virtual TensorList backward(TensorList gradients, const TensorList& saved) = 0;
  // Whether `backward` can reach an output other than through `saved`. It would see that output
  // without its history, so a second derivative would be wrong.
  virtual bool hides_output() const { return false; }
};

// Runs the function and records it as one node. The name must outlive every tensor.
TensorList apply_custom(const char* name, const Ref<CustomFunction>& function,
                        const TensorList& inputs);

}  // namespace gs
