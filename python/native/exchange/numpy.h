// Exchange with NumPy through the buffer protocol, so the build needs none of NumPy's headers.
#pragma once

#include <optional>

#include "python/native/base/object.h"
#include "runtime/tensor/array.h"

namespace gs::python {

// These do not import NumPy: until the program has, nothing can be an array.
bool is_numpy_array(PyObject* object);
bool is_numpy_scalar(PyObject* object);

// The NumPy array that a pandas Series, a PIL image, another library's tensor or a buffer of
// numbers offers. Null for any other object, and for what is an array or a NumPy scalar already.
Object array_offered_by(PyObject* object);

// From an array or a NumPy scalar. Throws TypeError for a dtype that the library lacks.
// For values that are to be `cast_to` a dtype, NumPy's wider unsigned integers will do too.
Array copy_from_numpy(PyObject* object, std::optional<DType> cast_to = std::nullopt);
Object copy_to_numpy(const Array& array);

}  // namespace gs::python
