// The variables of static mode, whose samples must never pass for values in eager mode.
#pragma once

#include "python/native/base/object.h"
#include "runtime/tensor/tensor.h"

namespace gs::python {

// Changes the type of the tensor's Python object to `Variable`. An op's wrapper has a fast path
// only for the exact type `Tensor`, so detecting variables costs other calls nothing. `shape` has
// -1 for each size that may vary.
void make_variable(const Tensor& tensor, const Dims& shape);
// `make_variable` keeps each object alive, so that the op returns that very object. This releases
// the objects kept so far.
void release_new_variables();

[[noreturn]] void fail_eager_variable();
// Whether a recorder on this thread can take an op on a variable.
bool is_building();

// Returns the tensor. Throws RuntimeError if it is a variable and no program is being built.
inline const Tensor& refuse_eager_variable(const Tensor& tensor) {
  if (tensor.defined() && tensor.array().storage().is_placeholder() && !is_building()) {
    fail_eager_variable();
  }
  return tensor;
}

}  // namespace gs::python
