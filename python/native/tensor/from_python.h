// Builds a tensor's data from numbers, arrays, tensors and nested lists of them.
#pragma once

#include <optional>

#include "python/native/base/object.h"
#include "runtime/tensor/tensor.h"

namespace gs::python {

// Copies the data into new memory. Without `dtype`, arrays and tensors keep their dtype, and
// numbers take the default one. Without `place`, a tensor keeps its place, and other data go to the
// default. It refuses a list that holds a tensor whose gradient would be lost.
Tensor copy_from_python(PyObject* data, std::optional<DType> dtype, std::optional<Place> place);

// Copies the data of an index. Integers of any dtype, and an empty list, give int64.
Tensor copy_index_from_python(PyObject* data, Place place);

// Converts the right side of `x[index] = data`. Tensors among the data keep their gradients.
Tensor stack_from_python(PyObject* data, DType dtype, Place place);

}  // namespace gs::python
