// Tensors on memory that a NumPy array owns.
#pragma once

#include "runtime/python/object.h"

namespace gs::python {

// `owner` is the array or buffer at the root of the bases of `array`. Tensors with the same owner
// share one storage, and so see each other's writes.
PyObject* share_array(PyObject* array, PyObject* owner);

}  // namespace gs::python
