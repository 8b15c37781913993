// The variables of static mode, whose samples must never pass for values in eager mode.
#pragma once

#include "python/native/base/object.h"
#include "runtime/tensor/tensor.h"

namespace gs::python {

// Gives the tensor's object the type `Variable`. A wrapper takes only an exact `Tensor` unchecked,
// so variables are found at no cost to other calls. The shape has -1 for each open size.
void make_variable(const Tensor& tensor, const Dims& shape);
// An object has to outlive its op to be the one that Python gets. This lets go of those so far.
void release_new_variables();

[[noreturn]] void fail_eager_variable();
bool is_building();

// Throws RuntimeError for a variable that no program is there to take.
inline const Tensor& refuse_eager_variable(const Tensor& tensor) {
  if (tensor.defined() && tensor.array().storage().is_placeholder() && !is_building()) {
    fail_eager_variable();
  }
  return tensor;
}

}  // namespace gs::python
