// Exchange with NumPy through the buffer protocol, so the build needs none of NumPy's headers.
#pragma once

#include "runtime/core/array.h"
#include "runtime/python/object.h"

namespace gs::python {

// These do not import NumPy: until the program has, nothing can be an array.
bool is_numpy_array(PyObject* object);
bool is_numpy_scalar(PyObject* object);

// From an array or a NumPy scalar. Throws TypeError for a dtype that the library lacks.
// With `widens`, the unsigned integers that it lacks give int64, and ValueError if one is too
// large.
Array copy_from_numpy(PyObject* object, bool widens = false);
Object copy_to_numpy(const Array& array);

}  // namespace gs::python
