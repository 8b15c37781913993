// A function whose gradient the user writes, such as Python's PyLayer.
#pragma once

#include <vector>

#include "runtime/autograd/nodes/callback.h"
#include "runtime/tensor/tensor.h"

namespace gs {

class CustomFunction : public Callback {
 public:
  struct Kept {
    Tensor tensor;
    uint64_t version;         // When it was put aside for backward.
    bool is_scratch = false;  // Forward may go on to write to it, unless it is part of an input.
  };
  struct Results {
    TensorList outputs;
    std::vector<Kept> saved;
    TensorList constants;        // Outputs and saved tensors that have no gradient.
    bool keeps_objects = false;  // Whether backward also gets floats, arrays or opaque objects.
    bool zero_fills = true;      // Whether an unused output's gradient is zeros, or undefined.
  };

  // Runs without recording. It may overwrite an input, and must then return it.
  virtual Results forward() = 0;
  // From a gradient for each output, gives one for each input, where undefined stands for zeros.
  virtual TensorList backward(TensorList gradients, const TensorList& saved) = 0;
  // Whether backward may reach an output as forward made it, which has no history.
  virtual bool hides_output() const { return false; }
};

// Runs the function and records it as one node. The name must outlive every tensor.
TensorList apply_custom(const char* name, const Ref<CustomFunction>& function,
                        const TensorList& inputs);

}  // namespace gs
