// Builds a tensor's data from numbers, arrays, tensors and nested lists of them.
#pragma once

#include <optional>

#include "runtime/core/array.h"
#include "runtime/python/object.h"

namespace gs::python {

// Always new memory. With no dtype, arrays and tensors keep theirs and numbers take the default.
// Unless `may_detach`, a tensor that needs a gradient is refused, since the copy passes none on.
Array copy_from_python(PyObject* data, std::optional<DType> dtype, bool may_detach = true);

}  // namespace gs::python
