// Builds a tensor's data from numbers, arrays, tensors and nested lists of them.
#pragma once

#include <optional>

#include "python/native/base/object.h"
#include "runtime/tensor/tensor.h"

namespace gs::python {

// Always new memory. With no dtype, arrays and tensors keep theirs and numbers take the default.
// With no place, a tensor keeps its own and all else goes to the default one.
// It refuses a list that holds a tensor whose gradient would be lost.
Tensor copy_from_python(PyObject* data, std::optional<DType> dtype, std::optional<Place> place);

// The same for an index: integers of any dtype, and a list without elements, give int64.
Tensor copy_index_from_python(PyObject* data, Place place);

// A value to assign, with the history of the tensors among the data.
Tensor stack_from_python(PyObject* data, DType dtype, Place place);

}  // namespace gs::python
