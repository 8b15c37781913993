// Exchange with NumPy through the buffer protocol, so the build needs none of NumPy's headers.
#pragma once

#include <optional>

#include "python/native/base/object.h"
#include "runtime/tensor/array.h"

namespace gs::python {

// These do not import NumPy. Until the user's code has done so, no object can be an array.
bool is_numpy_array(PyObject* object);
bool is_numpy_scalar(PyObject* object);

// Converts an array-like object to a NumPy array: a pandas Series, a PIL image, another library's
// tensor or a buffer of numbers. Returns null for anything else, including a NumPy array or scalar.
Object array_offered_by(PyObject* object);

// Copies a NumPy array or scalar, or throws TypeError for a dtype that the library lacks. If the
// values will be `cast_to` another dtype, uint16, uint32 and uint64 are accepted too.
Array copy_from_numpy(PyObject* object, std::optional<DType> cast_to = std::nullopt);
Object copy_to_numpy(const Array& array);

}  // namespace gs::python
